// The watcher's peer: a client-go informer that publishes the same events to Kafka.
// It keeps no inventory and uses no transactions, so it does less than the watcher must.
package main

import (
	"context"
	"flag"
	"log"
	"net/http"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/tools/clientcmd"

	"runwake/benchmarks/core"
)

func main() {
	kubeconfig := flag.String("kubeconfig", "", "the cluster")
	namespace := flag.String("namespace", "", "empty for all")
	resource := flag.String("resource", "pods", "pods or workflows")
	brokers := flag.String("brokers", "", "Kafka's address")
	topic := flag.String("topic", "", "an existing topic")
	listen := flag.String("listen", "", "where to answer /readyz")
	flag.Parse()
	if *kubeconfig == "" || *brokers == "" || *listen == "" {
		log.Fatal("give -kubeconfig, -brokers and -listen")
	}
	config := must(clientcmd.BuildConfigFromFlags("", *kubeconfig))
	config.QPS = -1
	out := newPublisher(*brokers, *topic)

	var informer cache.SharedIndexInformer
	var record func(object any, deleted bool)
	if *resource == "pods" {
		client := must(core.Client(config))
		source := cache.NewListWatchFromClient(client, "pods", *namespace, fields.Everything())
		informer = cache.NewSharedIndexInformer(source, &corev1.Pod{}, 0, nil)
		check(informer.SetTransform(trimPod))
		record = out.recordPod
	} else {
		workflows := schema.GroupVersionResource{Group: "argoproj.io", Version: "v1alpha1", Resource: "workflows"}
		client := must(dynamic.NewForConfig(config)).Resource(workflows).Namespace(*namespace)
		source := &cache.ListWatch{
			ListWithContextFunc: func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
				return client.List(ctx, options)
			},
			WatchFuncWithContext: client.Watch,
		}
		informer = cache.NewSharedIndexInformer(source, &unstructured.Unstructured{}, 0, nil)
		check(informer.SetTransform(trimWorkflow))
		record = out.recordWorkflow
	}
	must(informer.AddEventHandler(cache.ResourceEventHandlerFuncs{
		AddFunc:    func(object any) { record(object, false) },
		UpdateFunc: func(_, object any) { record(object, false) },
		DeleteFunc: func(object any) {
			if missed, ok := object.(cache.DeletedFinalStateUnknown); ok {
				object = missed.Obj
			}
			record(object, true)
		},
	}))
	go informer.RunWithContext(context.Background())
	log.Fatal(http.ListenAndServe(*listen, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		if !informer.HasSynced() {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
	})))
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}
