package main

// Enough of the Kubernetes API for the watcher and an informer, without TLS or compression.
// Watches stay silent until POST /play, which returns once every notice has been sent.

import (
	"fmt"
	"io"
	"log"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"
)

const protobuf = "application/vnd.kubernetes.protobuf"

var (
	playing  = make(chan struct{})
	playedAt time.Time
	// A list is timed with the server's share, so it reuses its memory as a watch does.
	pages = sync.Pool{New: func() any { return new([]byte) }}
)

func serve(listen string, scripts []*script) {
	if !slices.ContainsFunc(scripts, func(each *script) bool { return each.Kind == "Pod" }) {
		scripts = append(scripts, &script{Path: "/api/v1/pods", APIVersion: "v1", Kind: "Pod"})
	}
	for _, each := range scripts {
		http.HandleFunc("GET "+each.Path, func(w http.ResponseWriter, r *http.Request) {
			if watch, _ := strconv.ParseBool(r.FormValue("watch")); watch {
				each.watch(w, r)
			} else {
				each.list(w, r)
			}
		})
	}
	play := sync.OnceFunc(func() { playedAt = time.Now(); close(playing) })
	http.HandleFunc("POST /play", func(_ http.ResponseWriter, r *http.Request) {
		play()
		for _, each := range scripts {
			for int(each.played.Load()) < len(each.watched)*each.Copies && r.Context().Err() == nil {
				time.Sleep(20 * time.Millisecond)
			}
		}
	})
	http.HandleFunc("GET /readyz", func(http.ResponseWriter, *http.Request) {})
	http.HandleFunc("GET /api/v1/namespaces/kube-system", func(w http.ResponseWriter, _ *http.Request) {
		io.WriteString(w, `{"metadata":{"name":"kube-system","uid":"replayed"}}`)
	})
	http.HandleFunc("/", func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		// Every Lease is free, and granted as asked.
		if r.Method != "GET" && strings.Contains(r.URL.Path, "/leases") {
			lease, _ := io.ReadAll(r.Body)
			w.Write(lease)
			return
		}
		w.WriteHeader(http.StatusNotFound)
		io.WriteString(w, `{"kind":"Status","apiVersion":"v1","status":"Failure","reason":"NotFound","code":404}`)
	})
	log.Fatal(http.ListenAndServe(listen, nil))
}

func (s *script) listedCount() int { return len(s.listed) * s.Copies }

// list answers in JSON only: an informer streams its first list from a watch.
func (s *script) list(w http.ResponseWriter, r *http.Request) {
	from, _ := strconv.Atoi(r.FormValue("continue"))
	until, next := s.listedCount(), ""
	if limit, _ := strconv.Atoi(r.FormValue("limit")); limit > 0 && from+limit < until {
		until = from + limit
		next = strconv.Itoa(until)
	}
	revision := firstRevision + s.listedCount() + int(s.played.Load())
	buffer := pages.Get().(*[]byte)
	defer pages.Put(buffer)
	page := fmt.Appendf((*buffer)[:0], `{"kind":"%sList","apiVersion":%q,"metadata":{"resourceVersion":"%d","continue":%q},"items":[`, s.Kind, s.APIVersion, revision, next)
	for position := from; position < until; position++ {
		if position > from {
			page = append(page, ',')
		}
		listed, number := s.at(s.listed, position)
		page = listed.item.appendTo(page, number, firstRevision+position+1)
	}
	w.Header().Set("Content-Type", "application/json")
	*buffer = append(page, "]}"...)
	w.Write(*buffer)
}

// watch writes a chunk for each notice, and flushes when no other is waiting, as the real server does.
func (s *script) watch(w http.ResponseWriter, r *http.Request) {
	binary := s.Kind == "Pod" && strings.HasPrefix(r.Header.Get("Accept"), protobuf)
	w.Header().Set("Content-Type", "application/json")
	if binary {
		w.Header().Set("Content-Type", protobuf+";stream=watch")
	}
	var buffer []byte
	send := func(notice *step, number, revision int) bool {
		form := &notice.asJSON
		if binary {
			form = &notice.asProtobuf
		}
		buffer = form.appendTo(buffer[:0], number, revision)
		_, err := w.Write(buffer)
		return err == nil
	}
	seconds, _ := strconv.Atoi(r.FormValue("timeoutSeconds"))
	if seconds == 0 {
		seconds = 3600
	}
	timeout := time.After(time.Duration(seconds) * time.Second)
	flush := w.(http.Flusher).Flush
	base := firstRevision + s.listedCount()
	revision, _ := strconv.Atoi(r.FormValue("resourceVersion"))
	if r.FormValue("sendInitialEvents") == "true" {
		for position := range s.listedCount() {
			listed, number := s.at(s.listed, position)
			send(listed, number, firstRevision+position+1)
		}
		end := s.encode("BOOKMARK", fmt.Appendf(nil, `{"kind":%q,"apiVersion":%q,"metadata":{"resourceVersion":"%d","annotations":{"k8s.io/initial-events-end":"true"}}}`, s.Kind, s.APIVersion, base))
		send(&end, 0, base)
		revision = base
	}
	// As the real server does, it gives the writes after an older revision again.
	for position := revision - firstRevision; position >= 0 && position < s.listedCount(); position++ {
		listed, number := s.at(s.listed, position)
		send(listed, number, firstRevision+position+1)
	}
	flush()
	select {
	case <-playing:
	case <-timeout:
		return
	}
	total := len(s.watched) * s.Copies
	for position := max(revision-base, 0); position < total; position++ {
		due := playedAt.Add(time.Duration(s.Seconds * float64(position) / float64(total) * float64(time.Second)))
		if wait := time.Until(due); wait > 0 {
			flush()
			time.Sleep(wait)
		}
		notice, number := s.at(s.watched, position)
		if !send(notice, number, base+position+1) {
			return
		}
		s.played.Store(int64(position + 1))
		select {
		case <-timeout:
			return
		default:
		}
	}
	flush()
	select {
	case <-timeout:
	case <-r.Context().Done():
	}
}
