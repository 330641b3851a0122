package main

// What a pod's containers request, which images they run, and what its helpers do after the work.

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

func trimSpecs(all []corev1.Container) []corev1.Container {
	for i := range all {
		resources := corev1.ResourceRequirements{Requests: all[i].Resources.Requests}
		all[i] = corev1.Container{Name: all[i].Name, Image: all[i].Image, Resources: resources}
	}
	return all
}

func (data *podData) readFootprint(pod *corev1.Pod) {
	if pod.Status.StartTime != nil {
		data.AdmittedAt = stamp(pod.Status.StartTime.Time)
	}
	data.Requests = map[string]float64{}
	for i := range pod.Spec.Containers {
		for name, amount := range pod.Spec.Containers[i].Resources.Requests {
			data.Requests[string(name)] += float64(amount.MilliValue()) / 1000
		}
	}
	for i := range pod.Spec.InitContainers {
		for name, amount := range pod.Spec.InitContainers[i].Resources.Requests {
			data.Requests[string(name)] = max(data.Requests[string(name)], float64(amount.MilliValue())/1000)
		}
	}
	data.addImages(pod.Spec.InitContainers, pod.Status.InitContainerStatuses)
	data.addImages(pod.Spec.Containers, pod.Status.ContainerStatuses)
}

func (data *podData) addImages(specs []corev1.Container, statuses []corev1.ContainerStatus) {
	for i := range specs {
		image := specs[i].Image
		for j := range statuses {
			if at := strings.LastIndexByte(statuses[j].ImageID, '@'); at >= 0 && statuses[j].Name == specs[i].Name {
				image += statuses[j].ImageID[at:]
			}
		}
		if !slices.Contains(data.Images, image) {
			data.Images = append(data.Images, image)
		}
	}
}

func (data *podData) readHelpers(pod *corev1.Pod, main []corev1.ContainerStatus, ownerKind string) {
	if data.Exit == nil {
		return
	}
	completed, live := data.Exit.Reason == "completed", pod.Status.Phase == corev1.PodRunning
	for i := range pod.Status.ContainerStatuses {
		each := &pod.Status.ContainerStatuses[i]
		end := each.State.Terminated
		if end == nil {
			awaited := ownerKind != "flyteworkflow" && !(each.Name == "wait" && completed)
			if live && awaited && data.Deletion == nil && each.State.Running != nil {
				data.Straggler = &podStraggler{each.Name, main[0].Name, data.Exit.FinishedAt}
			}
			continue
		}
		at := stamp(end.FinishedAt.Time)
		if !live && data.Exit.FinishedAt != "" && at > max(data.Exit.FinishedAt, data.StoppedAt) {
			data.StoppedAt = at
		}
		killed := end.ExitCode == 137 || end.ExitCode == 143
		if completed && data.Deletion == nil && end.ExitCode != 0 && !killed {
			data.Crash = &podExit{"error", &end.ExitCode, "", at, each.Name, strings.TrimSpace(end.Message)}
		}
	}
}
