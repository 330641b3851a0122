package main

// Each object is encoded once. A copy differs only in tokens of fixed width, which can be
// overwritten in JSON and protobuf alike, so playing costs little more than copying bytes.

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"os"
	"sync/atomic"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

// The same as in streams.py.
const (
	copyToken     = "zzzzzzzz"
	revisionToken = "999999999"
	firstRevision = 100_000_000
	scatter       = 2654435761
)

// A script has the objects of a first list, and the notices that a watch then gives.
// Width copies are under way at a time. With Seconds set, the watch is spread over that time.
type script struct {
	Path, APIVersion, Kind, File string
	Copies, Width                int
	Seconds                      float64

	listed, watched []step
	played          atomic.Int64
}

type step struct {
	action                   string
	item, asJSON, asProtobuf stencil
	pod                      *corev1.Pod
}

type stencil struct {
	body              []byte
	copies, revisions []int
}

func (s *script) load() {
	for line := range bytes.Lines(must(os.ReadFile(s.File))) {
		action, object, _ := bytes.Cut(bytes.TrimSpace(line), []byte(" "))
		if string(action) == "LISTED" {
			listed := s.encode("ADDED", object)
			listed.item = newStencil(object)
			s.listed = append(s.listed, listed)
		} else {
			s.watched = append(s.watched, s.encode(string(action), object))
		}
	}
}

func (s *script) encode(action string, object []byte) step {
	encoded := step{action: action, asJSON: newStencil(fmt.Appendf(nil, "{\"type\":%q,\"object\":%s}\n", action, object))}
	if s.Kind == "Pod" {
		encoded.pod = &corev1.Pod{}
		check(json.Unmarshal(object, encoded.pod))
		wrapped := runtime.Unknown{TypeMeta: runtime.TypeMeta{APIVersion: "v1", Kind: "Pod"}, Raw: must(encoded.pod.Marshal())}
		notice := metav1.WatchEvent{Type: action, Object: runtime.RawExtension{Raw: append([]byte("k8s\x00"), must(wrapped.Marshal())...)}}
		frame := must(notice.Marshal())
		encoded.asProtobuf = newStencil(append(binary.BigEndian.AppendUint32(nil, uint32(len(frame))), frame...))
	}
	return encoded
}

// at gives the step and the copy that come at a position among all copies of the steps.
func (s *script) at(steps []step, position int) (*step, int) {
	first := position / (s.Width * len(steps)) * s.Width
	within, width := position-first*len(steps), min(s.Width, s.Copies-first)
	return &steps[within/width], first + within%width
}

func newStencil(body []byte) stencil {
	return stencil{body, places(body, copyToken), places(body, revisionToken)}
}

func places(body []byte, token string) (found []int) {
	for from := 0; ; from += len(token) {
		next := bytes.Index(body[from:], []byte(token))
		if next < 0 {
			return found
		}
		from += next
		// In protobuf, the tag or length before a token may be the same character.
		for from+len(token) < len(body) && body[from+len(token)] == token[0] {
			from++
		}
		found = append(found, from)
	}
}

func (s *stencil) appendTo(buffer []byte, number, revision int) []byte {
	start := len(buffer)
	buffer = append(buffer, s.body...)
	token, digits := tokenOf(number), fmt.Sprint(revision)
	for _, place := range s.copies {
		copy(buffer[start+place:], token)
	}
	for _, place := range s.revisions {
		copy(buffer[start+place:], digits)
	}
	return buffer
}

func tokenOf(number int) string {
	return fmt.Sprintf("%08x", uint32(number*scatter))
}
