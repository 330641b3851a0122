package main

// Workflows as a run and its changed tasks. Only DAGs of Pod nodes are understood.

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"encoding/json"
	"strings"

	"github.com/klauspost/compress/gzip"
	"github.com/zeebo/xxh3"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

var states = map[string]string{
	"": "pending", "Pending": "pending", "Running": "running", "Succeeded": "succeeded",
	"Failed": "failed", "Error": "failed", "Skipped": "skipped", "Omitted": "skipped",
}

type node struct{ Name, DisplayName, Type, Phase, StartedAt, FinishedAt string }

// digest is of a compressed node's JSON, which need not be decoded while it stays the same.
type nodeMemory struct {
	node   node
	digest uint64
}

type taskData struct {
	ID         string   `json:"id"`
	Name       string   `json:"name"`
	State      string   `json:"state"`
	Group      string   `json:"group,omitempty"`
	Phase      string   `json:"phase,omitempty"`
	StartedAt  string   `json:"started_at,omitempty"`
	FinishedAt string   `json:"finished_at,omitempty"`
	Pods       []string `json:"pods"`
}

type runData struct {
	Engine      string            `json:"engine"`
	Kind        string            `json:"kind"`
	State       string            `json:"state"`
	Phase       string            `json:"phase,omitempty"`
	Message     string            `json:"message,omitempty"`
	Labels      map[string]string `json:"labels,omitempty"`
	CreatedAt   string            `json:"created_at,omitempty"`
	StartedAt   string            `json:"started_at,omitempty"`
	FinishedAt  string            `json:"finished_at,omitempty"`
	JudgesTasks bool              `json:"judges_tasks"`
	Pipeline    string            `json:"pipeline"`
}

func trimWorkflow(object any) (any, error) {
	if workflow, ok := object.(*unstructured.Unstructured); ok {
		delete(workflow.Object, "spec")
		workflow.SetManagedFields(nil)
	}
	return object, nil
}

func (p *publisher) recordWorkflow(object any, deleted bool) {
	workflow := object.(*unstructured.Unstructured)
	uid := string(workflow.GetUID())
	who := identity{"task", "workflows.argoproj.io", uid, workflow.GetNamespace(), workflow.GetName(), workflow.GetResourceVersion(), uid}
	status, _ := workflow.Object["status"].(map[string]any)
	if p.nodes[uid] == nil {
		p.nodes[uid] = map[string]nodeMemory{}
	}
	seen := p.nodes[uid]
	plain, _ := status["nodes"].(map[string]any)
	for id, value := range plain {
		f := value.(map[string]any)
		now := node{text(f, "name"), text(f, "displayName"), text(f, "type"), text(f, "phase"), text(f, "startedAt"), text(f, "finishedAt")}
		p.recordNode(who, seen, id, nodeMemory{node: now})
	}
	if packed := text(status, "compressedNodes"); packed != "" {
		for id, raw := range unpack(packed) {
			if now := (nodeMemory{digest: xxh3.Hash(raw)}); now.digest != seen[id].digest {
				check(json.Unmarshal(raw, &now.node))
				p.recordNode(who, seen, id, now)
			}
		}
	}
	labels, phase := workflow.GetLabels(), text(status, "phase")
	delete(labels, "workflows.argoproj.io/phase")
	delete(labels, "workflows.argoproj.io/completed")
	who.subject = "run"
	p.publish(who, &runData{
		"argo", "Workflow", states[phase], phase, text(status, "message"), labels,
		stamp(workflow.GetCreationTimestamp().Time), text(status, "startedAt"), text(status, "finishedAt"), true,
		cmp.Or(strings.TrimRight(workflow.GetGenerateName(), "-."), workflow.GetName()),
	}, deleted)
	if deleted {
		delete(p.nodes, uid)
	}
}

func (p *publisher) recordNode(who identity, seen map[string]nodeMemory, id string, now nodeMemory) {
	before, known := seen[id]
	if now == before {
		return
	}
	seen[id] = now
	if n := now.node; n != before.node && n.Type == "Pod" {
		path := strings.Split(n.Name, ".")
		group := strings.Join(path[1:len(path)-1], "/")
		task := taskData{id, n.DisplayName, states[n.Phase], group, n.Phase, n.StartedAt, n.FinishedAt, []string{id}}
		p.send(who, id, actionFor(known), must(json.Marshal(&task)))
	}
}

var unpacked bytes.Buffer

func unpack(packed string) (nodes map[string]json.RawMessage) {
	unpacked.Reset()
	must(unpacked.ReadFrom(must(gzip.NewReader(bytes.NewReader(must(base64.StdEncoding.DecodeString(packed)))))))
	check(json.Unmarshal(unpacked.Bytes(), &nodes))
	return nodes
}

func text(fields map[string]any, key string) string {
	value, _ := fields[key].(string)
	return value
}
