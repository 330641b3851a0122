package main

// Pods in the watcher's normalized form. The rules cover what the benchmarks' streams hold.

import (
	"hash/fnv"
	"regexp"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

const (
	nodeID           = "workflows.argoproj.io/node-id"
	nodeName         = "workflows.argoproj.io/node-name"
	jobIndex         = "batch.kubernetes.io/job-completion-index"
	volcanoTask      = "volcano.sh/task-spec"
	volcanoIndex     = "volcano.sh/task-index"
	volcanoRerun     = "volcano.sh/controller-out-of-sync"
	primaryContainer = "primary_container_name"
)

var (
	readAnnotations = []string{nodeID, nodeName, jobIndex, volcanoTask, volcanoIndex, volcanoRerun, primaryContainer}
	attemptSuffix   = regexp.MustCompile(`\(\d+\)$`)
	claimTrouble    = regexp.MustCompile(`persistentvolumeclaim "([^"]+)" (is being deleted|not found)`)
	causes          = map[string]string{
		"ErrImagePull": "image_pull", "ImagePullBackOff": "image_pull", "CrashLoopBackOff": "crash_loop",
		"is being deleted": "terminating_claim", "not found": "missing_claim",
		"EvictionByEvictionAPI": "evicted", "PreemptionByScheduler": "preempted",
		"Evicted": "evicted", "DeadlineExceeded": "deadline",
	}
)

type podMark struct {
	TaskID   string `json:"task_id,omitempty"`
	TaskName string `json:"task_name,omitempty"`
	Alias    string `json:"alias,omitempty"`
	Rerun    bool   `json:"rerun,omitempty"`
}

type podBlocked struct {
	Cause   string `json:"cause"`
	Detail  string `json:"detail,omitempty"`
	Message string `json:"message,omitempty"`
}

type podExit struct {
	Reason     string `json:"reason"`
	Code       *int32 `json:"code,omitempty"`
	Message    string `json:"message,omitempty"`
	FinishedAt string `json:"finished_at,omitempty"`
	Container  string `json:"container,omitempty"`
	LastWords  string `json:"termination_message,omitempty"`
}

type podStraggler struct {
	Container string `json:"container"`
	Ended     string `json:"ended"`
	Since     string `json:"since,omitempty"`
}

type podDeletion struct {
	RequestedAt  string `json:"requested_at"`
	GraceSeconds int64  `json:"grace_seconds,omitempty"`
}

type podData struct {
	Stage      string       `json:"stage"`
	Phase      string       `json:"phase,omitempty"`
	Mark       *podMark     `json:"mark,omitempty"`
	Node       string       `json:"node,omitempty"`
	Ready      bool         `json:"ready,omitempty"`
	Restarts   int32        `json:"restarts,omitempty"`
	CreatedAt  string       `json:"created_at,omitempty"`
	StartedAt  string       `json:"started_at,omitempty"`
	Blocked    *podBlocked  `json:"blocked,omitempty"`
	Exit       *podExit     `json:"exit,omitempty"`
	Disruption string       `json:"disruption,omitempty"`
	Deletion   *podDeletion `json:"deletion,omitempty"`
	Orphaned   bool         `json:"orphaned,omitempty"`
	Claims     []string     `json:"claims,omitempty"`

	AdmittedAt    string             `json:"admitted_at,omitempty"`
	Crash         *podExit           `json:"crash,omitempty"`
	InitContainer string             `json:"init_container,omitempty"`
	Straggler     *podStraggler      `json:"straggler,omitempty"`
	StoppedAt     string             `json:"stopped_at,omitempty"`
	Requests      map[string]float64 `json:"requests"`
	Images        []string           `json:"images,omitempty"`
}

// trimPod drops all that recordPod does not read, before the pod reaches the informer's cache.
func trimPod(object any) (any, error) {
	pod, ok := object.(*corev1.Pod)
	if !ok {
		return object, nil
	}
	kept := map[string]string{}
	for _, key := range readAnnotations {
		if value, ok := pod.Annotations[key]; ok {
			kept[key] = value
		}
	}
	pod.Annotations, pod.Labels, pod.ManagedFields = kept, nil, nil
	spec := corev1.PodSpec{NodeName: pod.Spec.NodeName, RestartPolicy: pod.Spec.RestartPolicy}
	spec.InitContainers, spec.Containers = trimSpecs(pod.Spec.InitContainers), trimSpecs(pod.Spec.Containers)
	for i := range pod.Spec.Volumes {
		if pod.Spec.Volumes[i].PersistentVolumeClaim != nil {
			spec.Volumes = append(spec.Volumes, pod.Spec.Volumes[i])
		}
	}
	pod.Spec = spec
	status := &pod.Status
	var conditions []corev1.PodCondition
	for _, each := range status.Conditions {
		unscheduled := each.Type == corev1.PodScheduled && each.Status == corev1.ConditionFalse
		if unscheduled || each.Type == corev1.PodReady || each.Type == corev1.DisruptionTarget {
			conditions = append(conditions, each)
		}
	}
	pod.Status = corev1.PodStatus{
		Phase: status.Phase, Reason: status.Reason, Message: status.Message, Conditions: conditions,
		StartTime:             status.StartTime,
		InitContainerStatuses: trimContainers(status.InitContainerStatuses),
		ContainerStatuses:     trimContainers(status.ContainerStatuses),
	}
	return pod, nil
}

func trimContainers(all []corev1.ContainerStatus) []corev1.ContainerStatus {
	for i, each := range all {
		all[i] = corev1.ContainerStatus{
			Name: each.Name, State: each.State, LastTerminationState: each.LastTerminationState, RestartCount: each.RestartCount,
			ImageID: each.ImageID,
		}
	}
	return all
}

func (p *publisher) recordPod(object any, deleted bool) {
	pod := object.(*corev1.Pod)
	owner := metav1.GetControllerOfNoCopy(pod)
	orphaned := owner == nil
	if orphaned {
		before, known := p.sent[string(pod.UID)]
		if !known {
			return
		}
		owner = &metav1.OwnerReference{UID: types.UID(before.run)}
	}
	data := podData{
		Stage: "created", Phase: string(pod.Status.Phase), Mark: markOf(pod, owner.Name),
		Node: pod.Spec.NodeName, CreatedAt: stamp(pod.CreationTimestamp.Time), Orphaned: orphaned,
	}
	if data.Node != "" {
		data.Stage = "scheduled"
	}
	if due, grace := pod.DeletionTimestamp, pod.DeletionGracePeriodSeconds; due != nil && grace != nil {
		data.Deletion = &podDeletion{stamp(due.Add(-time.Duration(*grace) * time.Second)), *grace}
	}
	for i := range pod.Spec.Volumes {
		data.Claims = append(data.Claims, pod.Spec.Volumes[i].PersistentVolumeClaim.ClaimName)
	}
	data.readConditions(pod.Status.Conditions, pod.Annotations[volcanoTask] != "")
	main := mainContainers(pod)
	data.readProgress(&pod.Status, main)
	data.readExit(pod, main)
	data.readHelpers(pod, main, owner.Kind)
	data.readFootprint(pod)
	who := identity{"pod", "pods", string(pod.UID), pod.Namespace, pod.Name, pod.ResourceVersion, string(owner.UID)}
	p.publish(who, &data, deleted)
}

func markOf(pod *corev1.Pod, run string) *podMark {
	if name := pod.Annotations[nodeName]; name != "" {
		id := pod.Annotations[nodeID]
		mark := &podMark{TaskID: id, Alias: id}
		if strings.HasSuffix(name, ")") {
			name = attemptSuffix.ReplaceAllString(name, "")
			hash := fnv.New32a()
			hash.Write([]byte(name))
			mark.TaskID = run + "-" + strconv.FormatUint(uint64(hash.Sum32()), 10)
		}
		mark.TaskName = name[strings.LastIndexByte(name, '.')+1:]
		return mark
	}
	if index := pod.Annotations[jobIndex]; index != "" {
		return &podMark{TaskID: index, TaskName: "index-" + index}
	}
	if task := pod.Annotations[volcanoTask]; task != "" {
		task += "-" + pod.Annotations[volcanoIndex]
		_, rerun := pod.Annotations[volcanoRerun]
		return &podMark{TaskID: task, TaskName: task, Rerun: rerun}
	}
	return nil
}

func mainContainers(pod *corev1.Pod) []corev1.ContainerStatus {
	all := pod.Status.ContainerStatuses
	for i := range all {
		if all[i].Name == "main" || all[i].Name == pod.Annotations[primaryContainer] {
			return all[i : i+1]
		}
	}
	// Statuses are sorted by name, so Argo's helper is the last.
	if len(all) > 1 && all[len(all)-1].Name == "wait" {
		return all[:len(all)-1]
	}
	return all
}

func (data *podData) readConditions(conditions []corev1.PodCondition, queued bool) {
	for _, each := range conditions {
		holds := each.Status == corev1.ConditionTrue
		switch {
		case each.Type == corev1.PodReady:
			data.Ready = holds
		case each.Type == corev1.DisruptionTarget && holds:
			data.Disruption = causes[each.Reason]
		case each.Reason == corev1.PodReasonUnschedulable:
			data.Blocked = &podBlocked{Cause: "unschedulable", Message: each.Message}
			if claim := claimTrouble.FindStringSubmatch(each.Message); claim != nil {
				data.Blocked.Cause, data.Blocked.Detail = causes[claim[2]], claim[1]
			} else if strings.Contains(each.Message, "node affinity/selector") {
				data.Blocked.Cause = "node_selector"
			} else if queued {
				data.Blocked.Cause = "queued"
			}
		}
	}
}

func (data *podData) readProgress(status *corev1.PodStatus, main []corev1.ContainerStatus) {
	init := status.InitContainerStatuses
	for _, list := range [][]corev1.ContainerStatus{init, status.ContainerStatuses} {
		for i := range list {
			data.Restarts += list[i].RestartCount
			if waiting := list[i].State.Waiting; waiting != nil && data.Blocked == nil && causes[waiting.Reason] != "" {
				data.Blocked = &podBlocked{causes[waiting.Reason], list[i].Name, waiting.Message}
			}
		}
	}
	if len(init) > 0 && init[len(init)-1].State.Terminated == nil {
		for i := range init {
			if init[i].State.Waiting == nil {
				data.Stage = "initializing"
			}
			if init[i].State.Running != nil {
				data.InitContainer = init[i].Name
			}
		}
	} else if len(main) > 0 {
		data.Stage = "starting"
	}
	for i := len(main) - 1; i >= 0; i-- {
		if running := main[i].State.Running; running != nil {
			data.Stage, data.StartedAt = "started", stamp(running.StartedAt.Time)
		} else if end := main[i].State.Terminated; end != nil && end.Reason != "ContainerStatusUnknown" {
			data.Stage, data.StartedAt = "started", stamp(end.StartedAt.Time)
		}
	}
}

func (data *podData) readExit(pod *corev1.Pod, main []corev1.ContainerStatus) {
	var last *corev1.ContainerStateTerminated
	ended, name := 0, ""
	for i := range main {
		if end := main[i].State.Terminated; end != nil {
			ended++
			if last == nil || last.ExitCode == 0 && (end.ExitCode != 0 || last.FinishedAt.Before(&end.FinishedAt)) {
				last, name = end, main[i].Name
			}
		}
	}
	allEnded, failed := ended > 0 && ended == len(main), last != nil && last.ExitCode != 0
	phase, policy := pod.Status.Phase, pod.Spec.RestartPolicy
	restarts := policy == corev1.RestartPolicyAlways || policy == corev1.RestartPolicyOnFailure && failed
	if phase != corev1.PodSucceeded && phase != corev1.PodFailed && (restarts || !allEnded) {
		return
	}
	exit := &podExit{Reason: "error", Message: pod.Status.Message}
	switch {
	case data.Disruption != "":
		exit.Reason = data.Disruption
	case causes[pod.Status.Reason] != "":
		exit.Reason = causes[pod.Status.Reason]
	case !failed && (allEnded || phase == corev1.PodSucceeded):
		exit = &podExit{Reason: "completed"}
	case last != nil && last.Reason == "OOMKilled":
		exit.Reason = "out_of_memory"
	}
	if last != nil {
		exit.Code, exit.FinishedAt = &last.ExitCode, stamp(last.FinishedAt.Time)
	}
	if failed {
		exit.Container, exit.LastWords = name, strings.TrimSpace(last.Message)
	}
	if failed && last.Reason == "ContainerStatusUnknown" {
		exit.Code, exit.Message, exit.LastWords = nil, last.Message, ""
		if exit.Reason == "error" {
			exit.Reason = "container_lost"
		}
	}
	for _, each := range pod.Status.Conditions {
		if each.Type == corev1.DisruptionTarget && data.Disruption != "" {
			exit.Message = each.Message
		}
	}
	data.Exit, data.Blocked = exit, nil
}

func stamp(at time.Time) string {
	if at.Unix() <= 0 {
		return ""
	}
	return at.UTC().Format(time.RFC3339)
}
