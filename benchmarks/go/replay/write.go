package main

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"runwake/benchmarks/core"
)

// write plays the watched notices as requests. For each it prints the revision, and when it
// was sent and answered, in seconds since 1970.
func write(kubeconfig string, s *script, rate float64) {
	config := must(clientcmd.BuildConfigFromFlags("", kubeconfig))
	config.QPS, config.WarningHandler = -1, rest.NoWarnings{}
	client := must(core.Client(config))
	// A copy always takes the same lane, which keeps its writes in order.
	lanes := make([]chan func(), s.Width)
	var running sync.WaitGroup
	for i := range lanes {
		lanes[i] = make(chan func(), 1)
		running.Go(func() {
			for request := range lanes[i] {
				request()
			}
		})
	}
	began := time.Now()
	for position := range len(s.watched) * s.Copies {
		time.Sleep(time.Until(began.Add(time.Duration(float64(position) / rate * float64(time.Second)))))
		notice, number := s.at(s.watched, position)
		lanes[number%s.Width] <- func() { request(client, notice, number) }
	}
	for _, lane := range lanes {
		close(lane)
	}
	running.Wait()
}

func request(client *rest.RESTClient, notice *step, number int) {
	pod, token := notice.pod.DeepCopy(), tokenOf(number)
	pod.Name = strings.ReplaceAll(pod.Name, copyToken, token)
	for key, value := range pod.Annotations {
		pod.Annotations[key] = strings.ReplaceAll(value, copyToken, token)
	}
	pod.UID, pod.ResourceVersion, pod.ManagedFields = "", "", nil
	var call *rest.Request
	switch notice.action {
	case "ADDED":
		call = client.Post().Body(pod)
	case "MODIFIED":
		call = client.Put().Name(pod.Name).SubResource("status").Body(pod)
	default:
		call = client.Delete().Name(pod.Name).Body(metav1.NewDeleteOptions(0))
	}
	sent := time.Now()
	check(call.Namespace(pod.Namespace).Resource("pods").Do(context.Background()).Into(pod))
	fmt.Printf("%s %.6f %.6f\n", pod.ResourceVersion, float64(sent.UnixMicro())/1e6, float64(time.Now().UnixMicro())/1e6)
}
