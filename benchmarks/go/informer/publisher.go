package main

import (
	"context"
	"encoding/hex"
	"encoding/json"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/zeebo/xxh3"
)

// The interval at which the watcher commits under a steady load.
const linger = 250 * time.Millisecond

var headers = []kgo.RecordHeader{{Key: "content-type", Value: []byte("application/cloudevents+json")}}

// A publisher is used by the informer's one handler goroutine, so it needs no lock.
type publisher struct {
	client *kgo.Client
	sent   map[string]memory
	nodes  map[string]map[string]nodeMemory
}

// run outlasts a pod's owner reference.
type memory struct {
	fingerprint uint64
	run         string
}

// Kubernetes allows nothing in these fields that JSON would have to escape.
type identity struct{ subject, resource, uid, namespace, name, revision, run string }

func newPublisher(brokers, topic string) *publisher {
	client := must(kgo.NewClient(
		kgo.SeedBrokers(brokers),
		kgo.DefaultProduceTopic(topic),
		kgo.ProducerLinger(linger),
		kgo.ProducerBatchCompression(kgo.Lz4Compression()),
	))
	return &publisher{client, map[string]memory{}, map[string]map[string]nodeMemory{}}
}

// publish sends an object's normalized state, unless that is unchanged.
func (p *publisher) publish(who identity, data any, deleted bool) {
	body := must(json.Marshal(data))
	before, known := p.sent[who.uid]
	if deleted {
		delete(p.sent, who.uid)
		p.send(who, "", "DELETED", body)
	} else if now := xxh3.Hash(body); now != before.fingerprint {
		p.sent[who.uid] = memory{now, who.run}
		p.send(who, "", actionFor(known), body)
	}
}

func actionFor(known bool) string {
	if known {
		return "MODIFIED"
	}
	return "ADDED"
}

func (p *publisher) send(who identity, task, action string, body []byte) {
	id := xxh3.HashString128("default/" + who.uid + "/0/" + who.revision + "/" + action + "/" + task).Bytes()
	value := make([]byte, 0, 448+len(body))
	put := func(parts ...string) {
		for _, part := range parts {
			value = append(value, part...)
		}
	}
	put(`{"type":"io.runwake.v1.`, who.subject, `","specversion":"1.0","id":"`)
	value = hex.AppendEncode(value, id[:])
	put(`","source":"/runwake/clusters/default","time":"`)
	value = time.Now().UTC().AppendFormat(value, time.RFC3339Nano)
	put(`","subject":"`, who.uid, `","action":"`, action, `","cluster":"default","epoch":0,"revision":"`, who.revision)
	put(`","namespace":"`, who.namespace, `","name":"`, who.name, `","resource":"`, who.resource)
	if who.subject == "pod" {
		put(`","runuid":"`, who.run)
	}
	put(`","data":`)
	value = append(append(value, body...), '}')
	record := &kgo.Record{Key: []byte("default/" + who.run), Value: value, Headers: headers}
	p.client.Produce(context.Background(), record, func(_ *kgo.Record, err error) { check(err) })
}
