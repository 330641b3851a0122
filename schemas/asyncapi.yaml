asyncapi: 3.0.0
info:
  title: runwake
  version: '1'
  description: CloudEvents 1.0 on Kafka. Read with isolation.level=read_committed.
defaultContentType: application/cloudevents+json
channels:
  events:
    address: '{prefix}.events'
    description: The log of what the watchers saw.
    parameters:
      prefix:
        default: runwake
    messages:
      RunEvent:
        name: io.runwake.v1.run
        headers:
          type: object
          properties:
            content-type:
              const: application/cloudevents+json
        payload:
          $ref: '#/components/schemas/RunEvent'
        bindings:
          kafka:
            key:
              type: string
              description: 'The cluster''s name, a slash, and a finding''s id or a
                uid: the run''s, if there is a run.'
      TaskEvent:
        name: io.runwake.v1.task
        headers:
          type: object
          properties:
            content-type:
              const: application/cloudevents+json
        payload:
          $ref: '#/components/schemas/TaskEvent'
        bindings:
          kafka:
            key:
              type: string
              description: 'The cluster''s name, a slash, and a finding''s id or a
                uid: the run''s, if there is a run.'
      PodEvent:
        name: io.runwake.v1.pod
        headers:
          type: object
          properties:
            content-type:
              const: application/cloudevents+json
        payload:
          $ref: '#/components/schemas/PodEvent'
        bindings:
          kafka:
            key:
              type: string
              description: 'The cluster''s name, a slash, and a finding''s id or a
                uid: the run''s, if there is a run.'
      WarningEvent:
        name: io.runwake.v1.warning
        headers:
          type: object
          properties:
            content-type:
              const: application/cloudevents+json
        payload:
          $ref: '#/components/schemas/WarningEvent'
        bindings:
          kafka:
            key:
              type: string
              description: 'The cluster''s name, a slash, and a finding''s id or a
                uid: the run''s, if there is a run.'
      ActEvent:
        name: io.runwake.v1.act
        headers:
          type: object
          properties:
            content-type:
              const: application/cloudevents+json
        payload:
          $ref: '#/components/schemas/ActEvent'
        bindings:
          kafka:
            key:
              type: string
              description: 'The cluster''s name, a slash, and a finding''s id or a
                uid: the run''s, if there is a run.'
      ScheduleEvent:
        name: io.runwake.v1.schedule
        headers:
          type: object
          properties:
            content-type:
              const: application/cloudevents+json
        payload:
          $ref: '#/components/schemas/ScheduleEvent'
        bindings:
          kafka:
            key:
              type: string
              description: 'The cluster''s name, a slash, and a finding''s id or a
                uid: the run''s, if there is a run.'
      VolumeEvent:
        name: io.runwake.v1.volume
        headers:
          type: object
          properties:
            content-type:
              const: application/cloudevents+json
        payload:
          $ref: '#/components/schemas/VolumeEvent'
        bindings:
          kafka:
            key:
              type: string
              description: 'The cluster''s name, a slash, and a finding''s id or a
                uid: the run''s, if there is a run.'
      CoverageEvent:
        name: io.runwake.v1.coverage
        headers:
          type: object
          properties:
            content-type:
              const: application/cloudevents+json
        payload:
          $ref: '#/components/schemas/CoverageEvent'
        bindings:
          kafka:
            key:
              type: string
              description: 'The cluster''s name, a slash, and a finding''s id or a
                uid: the run''s, if there is a run.'
      PulseEvent:
        name: io.runwake.v1.pulse
        headers:
          type: object
          properties:
            content-type:
              const: application/cloudevents+json
        payload:
          $ref: '#/components/schemas/PulseEvent'
        bindings:
          kafka:
            key:
              type: string
              description: 'The cluster''s name, a slash, and a finding''s id or a
                uid: the run''s, if there is a run.'
      RollCallEvent:
        name: io.runwake.v1.rollcall
        headers:
          type: object
          properties:
            content-type:
              const: application/cloudevents+json
        payload:
          $ref: '#/components/schemas/RollCallEvent'
        bindings:
          kafka:
            key:
              type: string
              description: 'The cluster''s name, a slash, and a finding''s id or a
                uid: the run''s, if there is a run.'
  changes:
    address: '{prefix}.changes'
    description: Each actionable change once, in order within its run.
    parameters:
      prefix:
        default: runwake
    messages:
      ChangeEvent:
        name: io.runwake.v1.change
        headers:
          type: object
          properties:
            content-type:
              const: application/cloudevents+json
        payload:
          $ref: '#/components/schemas/ChangeEvent'
        bindings:
          kafka:
            key:
              type: string
              description: 'The cluster''s name, a slash, and a finding''s id or a
                uid: the run''s, if there is a run.'
  findings:
    address: '{prefix}.findings'
    description: Each finding once when it is raised, and once when it clears.
    parameters:
      prefix:
        default: runwake
    messages:
      FindingEvent:
        name: io.runwake.v1.finding
        headers:
          type: object
          properties:
            content-type:
              const: application/cloudevents+json
        payload:
          $ref: '#/components/schemas/FindingEvent'
        bindings:
          kafka:
            key:
              type: string
              description: 'The cluster''s name, a slash, and a finding''s id or a
                uid: the run''s, if there is a run.'
operations:
  sendEvents:
    action: send
    channel:
      $ref: '#/channels/events'
  sendChanges:
    action: send
    channel:
      $ref: '#/channels/changes'
  sendFindings:
    action: send
    channel:
      $ref: '#/channels/findings'
components:
  schemas:
    RunEvent:
      title: RunEvent
      type: object
      properties:
        type:
          enum:
          - io.runwake.v1.run
        specversion:
          enum:
          - '1.0'
        id:
          type: string
          maxLength: 128
        source:
          type: string
          maxLength: 256
        time:
          type: string
          format: date-time
        subject:
          type: string
          maxLength: 128
        action:
          enum:
          - ADDED
          - DELETED
          - MODIFIED
        cluster:
          type: string
          maxLength: 128
        epoch:
          type: integer
          minimum: -2147483648
          maximum: 2147483647
        revision:
          type: string
          pattern: ^[0-9]{1,19}$
        namespace:
          type: string
          maxLength: 128
          default: ''
        name:
          type: string
          maxLength: 256
          default: ''
        resource:
          type: string
          maxLength: 256
          default: ''
        runuid:
          anyOf:
          - type: string
            maxLength: 128
          - type: 'null'
          default: null
        inferred:
          type: boolean
          default: false
        untracked:
          anyOf:
          - type: string
            maxLength: 128
          - type: 'null'
          default: null
        backfill:
          type: boolean
          default: false
        restated:
          type: boolean
          default: false
        clusterid:
          anyOf:
          - type: string
            maxLength: 128
          - type: 'null'
          default: null
        late:
          type: boolean
          default: false
        data:
          anyOf:
          - $ref: '#/components/schemas/Run'
          - type: 'null'
          default: null
      required:
      - type
      - specversion
      - id
      - source
      - time
      - subject
      - action
      - cluster
      - epoch
      - revision
    Run:
      title: Run
      description: 'A run as its engine shows it.


        `state` is the engine''s `phase` in runwake''s terms. `engine_run_id` and
        `display_name` are

        the engine''s own names for the run. `judges_tasks` says that the engine gives
        a verdict per

        task; `partial`, that this status does not list them. `unmarked_pods` says
        what a pod is

        that is in no task. `unreadable` is the cause if the object could not be understood.

        `queued` says that it waits for its turn. `requested_by` is who asked it to
        stop or suspend.

        `with_namespace` says that it is deleted because its namespace is. `pipeline`
        is the name that

        its repeats share.'
      type: object
      properties:
        engine:
          type: string
          maxLength: 128
        kind:
          type: string
          maxLength: 128
        state:
          enum:
          - failed
          - pending
          - running
          - succeeded
          - suspended
          - terminated
          - untracked
        phase:
          anyOf:
          - type: string
            maxLength: 128
          - type: 'null'
          default: null
        reason:
          anyOf:
          - type: string
            maxLength: 128
          - type: 'null'
          default: null
        message:
          anyOf:
          - type: string
            maxLength: 2048
          - type: 'null'
          default: null
        engine_run_id:
          anyOf:
          - type: string
            maxLength: 256
          - type: 'null'
          default: null
        display_name:
          anyOf:
          - type: string
            maxLength: 256
          - type: 'null'
          default: null
        labels:
          type: object
          additionalProperties:
            type: string
          default: {}
        owner:
          anyOf:
          - $ref: '#/components/schemas/Owner'
          - type: 'null'
          default: null
        created_at:
          anyOf:
          - type: string
            format: date-time
          - type: 'null'
          default: null
        started_at:
          anyOf:
          - type: string
            format: date-time
          - type: 'null'
          default: null
        finished_at:
          anyOf:
          - type: string
            format: date-time
          - type: 'null'
          default: null
        stop_requested:
          type: boolean
          default: false
        deletion_requested_at:
          anyOf:
          - type: string
            format: date-time
          - type: 'null'
          default: null
        orphaning:
          type: boolean
          default: false
        judges_tasks:
          type: boolean
          default: false
        partial:
          type: boolean
          default: false
        unmarked_pods:
          enum:
          - one_task
          - task_each
          - unclaimed
          default: unclaimed
        unreadable:
          anyOf:
          - type: string
            maxLength: 2048
          - type: 'null'
          default: null
        queued:
          type: boolean
          default: false
        role:
          anyOf:
          - enum:
            - cleanup
            - tolerated
          - type: 'null'
          default: null
        requested_by:
          anyOf:
          - type: string
            maxLength: 256
          - type: 'null'
          default: null
        with_namespace:
          type: boolean
          default: false
        pipeline:
          anyOf:
          - type: string
            maxLength: 256
          - type: 'null'
          default: null
      required:
      - engine
      - kind
      - state
    Owner:
      title: Owner
      description: The schedule or run that controls a run.
      type: object
      properties:
        kind:
          type: string
          maxLength: 256
        name:
          type: string
          maxLength: 256
        uid:
          type: string
          maxLength: 128
      required:
      - kind
      - name
      - uid
    TaskEvent:
      title: TaskEvent
      description: Identity and version are those of the task's run.
      type: object
      properties:
        type:
          enum:
          - io.runwake.v1.task
        specversion:
          enum:
          - '1.0'
        id:
          type: string
          maxLength: 128
        source:
          type: string
          maxLength: 256
        time:
          type: string
          format: date-time
        subject:
          type: string
          maxLength: 128
        action:
          enum:
          - ADDED
          - DELETED
          - MODIFIED
        cluster:
          type: string
          maxLength: 128
        epoch:
          type: integer
          minimum: -2147483648
          maximum: 2147483647
        revision:
          type: string
          pattern: ^[0-9]{1,19}$
        namespace:
          type: string
          maxLength: 128
          default: ''
        name:
          type: string
          maxLength: 256
          default: ''
        resource:
          type: string
          maxLength: 256
          default: ''
        runuid:
          anyOf:
          - type: string
            maxLength: 128
          - type: 'null'
          default: null
        inferred:
          type: boolean
          default: false
        untracked:
          anyOf:
          - type: string
            maxLength: 128
          - type: 'null'
          default: null
        backfill:
          type: boolean
          default: false
        restated:
          type: boolean
          default: false
        clusterid:
          anyOf:
          - type: string
            maxLength: 128
          - type: 'null'
          default: null
        late:
          type: boolean
          default: false
        data:
          $ref: '#/components/schemas/Task'
      required:
      - type
      - specversion
      - id
      - source
      - time
      - subject
      - action
      - cluster
      - epoch
      - revision
      - data
    Task:
      title: Task
      description: 'One unit of work as its engine shows it. An outcome in `state`
        is a final verdict.


        `group` is the path of the enclosing steps, joined by "/". `pods` names pods
        that carry no

        mark, and `rejected` names those whose work the engine refused; both use a
        pod''s `alias`,

        or else its name, and add up over events. `pod_gone` marks a verdict that
        says only that

        the pod was lost. `made_claims` are the volume claims that the task''s result
        names.

        `compiled_name` is the engine''s name for a task whose author gave it another.'
      type: object
      properties:
        id:
          type: string
          maxLength: 256
        name:
          type: string
          maxLength: 256
        state:
          enum:
          - failed
          - pending
          - running
          - skipped
          - succeeded
          - terminated
          - untracked
        group:
          anyOf:
          - type: string
            maxLength: 2048
          - type: 'null'
          default: null
        phase:
          anyOf:
          - type: string
            maxLength: 128
          - type: 'null'
          default: null
        reason:
          anyOf:
          - type: string
            maxLength: 128
          - type: 'null'
          default: null
        message:
          anyOf:
          - type: string
            maxLength: 2048
          - type: 'null'
          default: null
        started_at:
          anyOf:
          - type: string
            format: date-time
          - type: 'null'
          default: null
        finished_at:
          anyOf:
          - type: string
            format: date-time
          - type: 'null'
          default: null
        pods:
          type: array
          items:
            type: string
            maxLength: 256
          default: []
        rejected:
          type: array
          items:
            type: string
            maxLength: 256
          default: []
        pod_gone:
          type: boolean
          default: false
        daemon:
          type: boolean
          default: false
        cached:
          type: boolean
          default: false
        made_claims:
          type: array
          items:
            type: string
            maxLength: 256
          default: []
        role:
          anyOf:
          - enum:
            - cleanup
            - tolerated
          - type: 'null'
          default: null
        compiled_name:
          anyOf:
          - type: string
            maxLength: 256
          - type: 'null'
          default: null
      required:
      - id
      - name
      - state
    PodEvent:
      title: PodEvent
      type: object
      properties:
        type:
          enum:
          - io.runwake.v1.pod
        specversion:
          enum:
          - '1.0'
        id:
          type: string
          maxLength: 128
        source:
          type: string
          maxLength: 256
        time:
          type: string
          format: date-time
        subject:
          type: string
          maxLength: 128
        action:
          enum:
          - ADDED
          - DELETED
          - MODIFIED
        cluster:
          type: string
          maxLength: 128
        epoch:
          type: integer
          minimum: -2147483648
          maximum: 2147483647
        revision:
          type: string
          pattern: ^[0-9]{1,19}$
        namespace:
          type: string
          maxLength: 128
          default: ''
        name:
          type: string
          maxLength: 256
          default: ''
        resource:
          type: string
          maxLength: 256
          default: ''
        runuid:
          type: string
          maxLength: 128
        inferred:
          type: boolean
          default: false
        untracked:
          anyOf:
          - type: string
            maxLength: 128
          - type: 'null'
          default: null
        backfill:
          type: boolean
          default: false
        restated:
          type: boolean
          default: false
        clusterid:
          anyOf:
          - type: string
            maxLength: 128
          - type: 'null'
          default: null
        late:
          type: boolean
          default: false
        data:
          anyOf:
          - $ref: '#/components/schemas/Pod'
          - type: 'null'
          default: null
      required:
      - type
      - specversion
      - id
      - source
      - time
      - subject
      - action
      - cluster
      - epoch
      - revision
      - runuid
    Pod:
      title: Pod
      description: 'A pod whose controller is, or was, a run or something that a run
        controls.


        `disruption` is set once Kubernetes has announced that it will delete the
        pod. `mark` is

        absent when the pod no longer shows one. `claims` are the volume claims that
        it mounts.

        `exit` ended its work, and `crash` is a container''s failure that did not.
        `init_container`

        is the one that is running. `admitted_at` is when its node took it, and `stopped_at`
        when its

        last container ended, if that was after `exit`. `requests` are in cores, bytes
        or units.'
      type: object
      properties:
        stage:
          enum:
          - created
          - initializing
          - scheduled
          - started
          - starting
        phase:
          anyOf:
          - type: string
            maxLength: 128
          - type: 'null'
          default: null
        mark:
          anyOf:
          - $ref: '#/components/schemas/Mark'
          - type: 'null'
          default: null
        node:
          anyOf:
          - type: string
            maxLength: 256
          - type: 'null'
          default: null
        ready:
          type: boolean
          default: false
        restarts:
          type: integer
          minimum: -2147483648
          maximum: 2147483647
          default: 0
        created_at:
          anyOf:
          - type: string
            format: date-time
          - type: 'null'
          default: null
        started_at:
          anyOf:
          - type: string
            format: date-time
          - type: 'null'
          default: null
        blocked:
          anyOf:
          - $ref: '#/components/schemas/Blocked'
          - type: 'null'
          default: null
        exit:
          anyOf:
          - $ref: '#/components/schemas/Exit'
          - type: 'null'
          default: null
        disruption:
          anyOf:
          - type: string
            maxLength: 128
          - type: 'null'
          default: null
        deletion:
          anyOf:
          - $ref: '#/components/schemas/Deletion'
          - type: 'null'
          default: null
        orphaned:
          type: boolean
          default: false
        claims:
          type: array
          items:
            type: string
            maxLength: 256
          default: []
        admitted_at:
          anyOf:
          - type: string
            format: date-time
          - type: 'null'
          default: null
        crash:
          anyOf:
          - $ref: '#/components/schemas/Exit'
          - type: 'null'
          default: null
        init_container:
          anyOf:
          - type: string
            maxLength: 256
          - type: 'null'
          default: null
        straggler:
          anyOf:
          - $ref: '#/components/schemas/Straggler'
          - type: 'null'
          default: null
        stopped_at:
          anyOf:
          - type: string
            format: date-time
          - type: 'null'
          default: null
        requests:
          anyOf:
          - type: object
            propertyNames:
              maxLength: 256
            additionalProperties:
              type: number
              minimum: 0
              maximum: 1.0e+19
          - type: 'null'
          default: null
        images:
          type: array
          items:
            type: string
            maxLength: 2048
          default: []
        priority_class:
          anyOf:
          - type: string
            maxLength: 256
          - type: 'null'
          default: null
      required:
      - stage
    Mark:
      title: Mark
      description: 'What an engine wrote on a pod.


        `task_id` ties it to a task; `alias` is what the run''s status calls it. `rerun`
        says that

        the engine means to run this work again. `cached` and `made_claims` are as
        on a task.

        A `stand_in` takes the place of a pod that had succeeded, and runs nothing.'
      type: object
      properties:
        task_id:
          anyOf:
          - type: string
            maxLength: 256
          - type: 'null'
          default: null
        task_name:
          anyOf:
          - type: string
            maxLength: 256
          - type: 'null'
          default: null
        alias:
          anyOf:
          - type: string
            maxLength: 256
          - type: 'null'
          default: null
        rerun:
          type: boolean
          default: false
        cached:
          type: boolean
          default: false
        made_claims:
          type: array
          items:
            type: string
            maxLength: 256
          default: []
        stand_in:
          type: boolean
          default: false
      required: []
    Blocked:
      title: Blocked
      description: 'Why a pod makes no progress. `cause` and `detail` hold nothing
        that merely counts.


        For a cause that is about a volume claim, `detail` is the claim''s name.'
      type: object
      properties:
        cause:
          type: string
          maxLength: 128
        detail:
          anyOf:
          - type: string
            maxLength: 256
          - type: 'null'
          default: null
        message:
          anyOf:
          - type: string
            maxLength: 2048
          - type: 'null'
          default: null
      required:
      - cause
    Exit:
      title: Exit
      description: 'How a container ended. `container` is named if it failed.


        `message` is the kubelet''s, and `termination_message` the container''s own.'
      type: object
      properties:
        reason:
          type: string
          maxLength: 128
        code:
          anyOf:
          - type: integer
            minimum: -2147483648
            maximum: 2147483647
          - type: 'null'
          default: null
        message:
          anyOf:
          - type: string
            maxLength: 2048
          - type: 'null'
          default: null
        finished_at:
          anyOf:
          - type: string
            format: date-time
          - type: 'null'
          default: null
        container:
          anyOf:
          - type: string
            maxLength: 256
          - type: 'null'
          default: null
        termination_message:
          anyOf:
          - type: string
            maxLength: 2048
          - type: 'null'
          default: null
      required:
      - reason
    Deletion:
      title: Deletion
      description: A pod's deletion. With no grace, `requested_at` may be later than
        the true request.
      type: object
      properties:
        requested_at:
          type: string
          format: date-time
        grace_seconds:
          type: integer
          minimum: -2147483648
          maximum: 2147483647
          default: 0
      required:
      - requested_at
    Straggler:
      title: Straggler
      description: A container that runs on, and keeps its task open, although `ended`
        has exited.
      type: object
      properties:
        container:
          type: string
          maxLength: 256
        ended:
          type: string
          maxLength: 256
        since:
          anyOf:
          - type: string
            format: date-time
          - type: 'null'
          default: null
      required:
      - container
      - ended
    WarningEvent:
      title: WarningEvent
      description: Identity is that of the run or pod, and `revision` that of the
        Kubernetes Event.
      type: object
      properties:
        type:
          enum:
          - io.runwake.v1.warning
        specversion:
          enum:
          - '1.0'
        id:
          type: string
          maxLength: 128
        source:
          type: string
          maxLength: 256
        time:
          type: string
          format: date-time
        subject:
          type: string
          maxLength: 128
        action:
          enum:
          - ADDED
          - DELETED
          - MODIFIED
        cluster:
          type: string
          maxLength: 128
        epoch:
          type: integer
          minimum: -2147483648
          maximum: 2147483647
        revision:
          type: string
          pattern: ^[0-9]{1,19}$
        namespace:
          type: string
          maxLength: 128
          default: ''
        name:
          type: string
          maxLength: 256
          default: ''
        resource:
          type: string
          maxLength: 256
          default: ''
        runuid:
          anyOf:
          - type: string
            maxLength: 128
          - type: 'null'
          default: null
        inferred:
          type: boolean
          default: false
        untracked:
          anyOf:
          - type: string
            maxLength: 128
          - type: 'null'
          default: null
        backfill:
          type: boolean
          default: false
        restated:
          type: boolean
          default: false
        clusterid:
          anyOf:
          - type: string
            maxLength: 128
          - type: 'null'
          default: null
        late:
          type: boolean
          default: false
        data:
          $ref: '#/components/schemas/ClusterWarning'
      required:
      - type
      - specversion
      - id
      - source
      - time
      - subject
      - action
      - cluster
      - epoch
      - revision
      - data
    ClusterWarning:
      title: ClusterWarning
      description: Why a run or pod makes no progress, from a Kubernetes Event of
        type Warning.
      type: object
      properties:
        cause:
          type: string
          maxLength: 128
        first_at:
          type: string
          format: date-time
        last_at:
          type: string
          format: date-time
        message:
          anyOf:
          - type: string
            maxLength: 2048
          - type: 'null'
          default: null
      required:
      - cause
      - first_at
      - last_at
    ActEvent:
      title: ActEvent
      description: Identity is that of the object acted on. No watcher sends it, so
        it has no version.
      type: object
      properties:
        type:
          enum:
          - io.runwake.v1.act
        specversion:
          enum:
          - '1.0'
        id:
          type: string
          maxLength: 128
        source:
          type: string
          maxLength: 256
        time:
          type: string
          format: date-time
        subject:
          type: string
          maxLength: 128
        action:
          enum:
          - ADDED
          - DELETED
          - MODIFIED
        cluster:
          type: string
          maxLength: 128
        epoch:
          type: integer
          minimum: -2147483648
          maximum: 2147483647
        revision:
          type: string
          pattern: ^[0-9]{1,19}$
        namespace:
          type: string
          maxLength: 128
          default: ''
        name:
          type: string
          maxLength: 256
          default: ''
        resource:
          type: string
          maxLength: 256
          default: ''
        runuid:
          anyOf:
          - type: string
            maxLength: 128
          - type: 'null'
          default: null
        inferred:
          type: boolean
          default: false
        untracked:
          anyOf:
          - type: string
            maxLength: 128
          - type: 'null'
          default: null
        backfill:
          type: boolean
          default: false
        restated:
          type: boolean
          default: false
        clusterid:
          anyOf:
          - type: string
            maxLength: 128
          - type: 'null'
          default: null
        late:
          type: boolean
          default: false
        data:
          $ref: '#/components/schemas/Act'
      required:
      - type
      - specversion
      - id
      - source
      - time
      - subject
      - action
      - cluster
      - epoch
      - revision
      - data
    Act:
      title: Act
      description: 'What a guard or the reconciler did or, in a `dry_run`, would have
        done.


        For a request to delete something, `user` is who made it, and `owner_uid`
        is the object''s owner.'
      type: object
      properties:
        actor:
          type: string
          maxLength: 128
        kind:
          type: string
          maxLength: 128
        message:
          type: string
          maxLength: 2048
        dry_run:
          type: boolean
          default: false
        user:
          anyOf:
          - type: string
            maxLength: 256
          - type: 'null'
          default: null
        owner_uid:
          anyOf:
          - type: string
            maxLength: 128
          - type: 'null'
          default: null
      required:
      - actor
      - kind
      - message
    ScheduleEvent:
      title: ScheduleEvent
      type: object
      properties:
        type:
          enum:
          - io.runwake.v1.schedule
        specversion:
          enum:
          - '1.0'
        id:
          type: string
          maxLength: 128
        source:
          type: string
          maxLength: 256
        time:
          type: string
          format: date-time
        subject:
          type: string
          maxLength: 128
        action:
          enum:
          - ADDED
          - DELETED
          - MODIFIED
        cluster:
          type: string
          maxLength: 128
        epoch:
          type: integer
          minimum: -2147483648
          maximum: 2147483647
        revision:
          type: string
          pattern: ^[0-9]{1,19}$
        namespace:
          type: string
          maxLength: 128
          default: ''
        name:
          type: string
          maxLength: 256
          default: ''
        resource:
          type: string
          maxLength: 256
          default: ''
        runuid:
          anyOf:
          - type: string
            maxLength: 128
          - type: 'null'
          default: null
        inferred:
          type: boolean
          default: false
        untracked:
          anyOf:
          - type: string
            maxLength: 128
          - type: 'null'
          default: null
        backfill:
          type: boolean
          default: false
        restated:
          type: boolean
          default: false
        clusterid:
          anyOf:
          - type: string
            maxLength: 128
          - type: 'null'
          default: null
        late:
          type: boolean
          default: false
        data:
          anyOf:
          - $ref: '#/components/schemas/Schedule'
          - type: 'null'
          default: null
      required:
      - type
      - specversion
      - id
      - source
      - time
      - subject
      - action
      - cluster
      - epoch
      - revision
    Schedule:
      title: Schedule
      description: 'Something that starts runs. `when` is its cron expression or interval.


        `replaces` says that it ends an unfinished run in order to start the next.'
      type: object
      properties:
        engine:
          type: string
          maxLength: 128
        kind:
          type: string
          maxLength: 128
        enabled:
          type: boolean
        when:
          anyOf:
          - type: string
            maxLength: 2048
          - type: 'null'
          default: null
        message:
          anyOf:
          - type: string
            maxLength: 2048
          - type: 'null'
          default: null
        created_at:
          anyOf:
          - type: string
            format: date-time
          - type: 'null'
          default: null
        deletion_requested_at:
          anyOf:
          - type: string
            format: date-time
          - type: 'null'
          default: null
        replaces:
          type: boolean
          default: false
        timing:
          anyOf:
          - $ref: '#/components/schemas/Timing'
          - type: 'null'
          default: null
      required:
      - engine
      - kind
      - enabled
    Timing:
      title: Timing
      description: 'When a schedule should fire, and when its controller says that
        it last did.


        With `seconds_first`, each of `crons` begins with a field for seconds. It
        skips or delays a

        firing while `most_at_once` of its runs are open. A `conditional` one may
        skip any.'
      type: object
      properties:
        crons:
          type: array
          items:
            type: string
            maxLength: 2048
        seconds_first:
          type: boolean
          default: false
        zone:
          anyOf:
          - type: string
            maxLength: 256
          - type: 'null'
          default: null
        starts_at:
          anyOf:
          - type: string
            format: date-time
          - type: 'null'
          default: null
        ends_at:
          anyOf:
          - type: string
            format: date-time
          - type: 'null'
          default: null
        most_at_once:
          anyOf:
          - type: integer
            minimum: -2147483648
            maximum: 2147483647
          - type: 'null'
          default: null
        conditional:
          type: boolean
          default: false
        fired_at:
          anyOf:
          - type: string
            format: date-time
          - type: 'null'
          default: null
      required:
      - crons
    VolumeEvent:
      title: VolumeEvent
      type: object
      properties:
        type:
          enum:
          - io.runwake.v1.volume
        specversion:
          enum:
          - '1.0'
        id:
          type: string
          maxLength: 128
        source:
          type: string
          maxLength: 256
        time:
          type: string
          format: date-time
        subject:
          type: string
          maxLength: 128
        action:
          enum:
          - ADDED
          - DELETED
          - MODIFIED
        cluster:
          type: string
          maxLength: 128
        epoch:
          type: integer
          minimum: -2147483648
          maximum: 2147483647
        revision:
          type: string
          pattern: ^[0-9]{1,19}$
        namespace:
          type: string
          maxLength: 128
          default: ''
        name:
          type: string
          maxLength: 256
          default: ''
        resource:
          type: string
          maxLength: 256
          default: ''
        runuid:
          anyOf:
          - type: string
            maxLength: 128
          - type: 'null'
          default: null
        inferred:
          type: boolean
          default: false
        untracked:
          anyOf:
          - type: string
            maxLength: 128
          - type: 'null'
          default: null
        backfill:
          type: boolean
          default: false
        restated:
          type: boolean
          default: false
        clusterid:
          anyOf:
          - type: string
            maxLength: 128
          - type: 'null'
          default: null
        late:
          type: boolean
          default: false
        data:
          anyOf:
          - $ref: '#/components/schemas/Volume'
          - type: 'null'
          default: null
      required:
      - type
      - specversion
      - id
      - source
      - time
      - subject
      - action
      - cluster
      - epoch
      - revision
    Volume:
      title: Volume
      description: A PersistentVolumeClaim.
      type: object
      properties:
        phase:
          anyOf:
          - type: string
            maxLength: 128
          - type: 'null'
          default: null
        storage_class:
          anyOf:
          - type: string
            maxLength: 256
          - type: 'null'
          default: null
        owner:
          anyOf:
          - $ref: '#/components/schemas/Owner'
          - type: 'null'
          default: null
        created_at:
          anyOf:
          - type: string
            format: date-time
          - type: 'null'
          default: null
        deletion_requested_at:
          anyOf:
          - type: string
            format: date-time
          - type: 'null'
          default: null
      required: []
    CoverageEvent:
      title: CoverageEvent
      description: Here and in pulses and roll calls, `subject` is the cluster's name.
        `revision` rises.
      type: object
      properties:
        type:
          enum:
          - io.runwake.v1.coverage
        specversion:
          enum:
          - '1.0'
        id:
          type: string
          maxLength: 128
        source:
          type: string
          maxLength: 256
        time:
          type: string
          format: date-time
        subject:
          type: string
          maxLength: 128
        action:
          enum:
          - ADDED
          - DELETED
          - MODIFIED
        cluster:
          type: string
          maxLength: 128
        epoch:
          type: integer
          minimum: -2147483648
          maximum: 2147483647
        revision:
          type: string
          pattern: ^[0-9]{1,19}$
        namespace:
          type: string
          maxLength: 128
          default: ''
        name:
          type: string
          maxLength: 256
          default: ''
        resource:
          type: string
          maxLength: 256
          default: ''
        runuid:
          anyOf:
          - type: string
            maxLength: 128
          - type: 'null'
          default: null
        inferred:
          type: boolean
          default: false
        untracked:
          anyOf:
          - type: string
            maxLength: 128
          - type: 'null'
          default: null
        backfill:
          type: boolean
          default: false
        restated:
          type: boolean
          default: false
        clusterid:
          anyOf:
          - type: string
            maxLength: 128
          - type: 'null'
          default: null
        late:
          type: boolean
          default: false
        data:
          $ref: '#/components/schemas/Coverage'
      required:
      - type
      - specversion
      - id
      - source
      - time
      - subject
      - action
      - cluster
      - epoch
      - revision
      - data
    Coverage:
      title: Coverage
      description: 'The watcher''s report on itself. `partitions` is the count that
        it hashes keys by.


        A report of a `gap` may leave out the `watches`, which then stay as they were.'
      type: object
      properties:
        partitions:
          type: integer
          minimum: -2147483648
          maximum: 2147483647
        watches:
          type: array
          items:
            $ref: '#/components/schemas/Watch'
          default: []
        gap:
          anyOf:
          - $ref: '#/components/schemas/Gap'
          - type: 'null'
          default: null
        cluster_uid:
          anyOf:
          - type: string
            maxLength: 128
          - type: 'null'
          default: null
        cluster_ca:
          anyOf:
          - type: string
            maxLength: 128
          - type: 'null'
          default: null
        retired:
          type: boolean
          default: false
      required:
      - partitions
    Watch:
      title: Watch
      description: What the watcher can see of one resource, in one namespace or in
        all.
      type: object
      properties:
        resource:
          type: string
          maxLength: 256
        status:
          enum:
          - absent
          - forbidden
          - starting
          - unreachable
          - watching
        namespace:
          anyOf:
          - type: string
            maxLength: 256
          - type: 'null'
          default: null
        observed_at:
          anyOf:
          - type: string
            format: date-time
          - type: 'null'
          default: null
      required:
      - resource
      - status
    Gap:
      title: Gap
      description: A time in which changes to a resource went unseen.
      type: object
      properties:
        resource:
          type: string
          maxLength: 256
        reason:
          type: string
          maxLength: 128
        until:
          type: string
          format: date-time
        since:
          anyOf:
          - type: string
            format: date-time
          - type: 'null'
          default: null
        namespace:
          anyOf:
          - type: string
            maxLength: 256
          - type: 'null'
          default: null
      required:
      - resource
      - reason
      - until
    PulseEvent:
      title: PulseEvent
      type: object
      properties:
        type:
          enum:
          - io.runwake.v1.pulse
        specversion:
          enum:
          - '1.0'
        id:
          type: string
          maxLength: 128
        source:
          type: string
          maxLength: 256
        time:
          type: string
          format: date-time
        subject:
          type: string
          maxLength: 128
        action:
          enum:
          - ADDED
          - DELETED
          - MODIFIED
        cluster:
          type: string
          maxLength: 128
        epoch:
          type: integer
          minimum: -2147483648
          maximum: 2147483647
        revision:
          type: string
          pattern: ^[0-9]{1,19}$
        namespace:
          type: string
          maxLength: 128
          default: ''
        name:
          type: string
          maxLength: 256
          default: ''
        resource:
          type: string
          maxLength: 256
          default: ''
        runuid:
          anyOf:
          - type: string
            maxLength: 128
          - type: 'null'
          default: null
        inferred:
          type: boolean
          default: false
        untracked:
          anyOf:
          - type: string
            maxLength: 128
          - type: 'null'
          default: null
        backfill:
          type: boolean
          default: false
        restated:
          type: boolean
          default: false
        clusterid:
          anyOf:
          - type: string
            maxLength: 128
          - type: 'null'
          default: null
        late:
          type: boolean
          default: false
        data:
          $ref: '#/components/schemas/Pulse'
      required:
      - type
      - specversion
      - id
      - source
      - time
      - subject
      - action
      - cluster
      - epoch
      - revision
      - data
    Pulse:
      title: Pulse
      description: 'What a reader needs in order to know whether its own picture is
        whole and current.


        Both lists go by partition. `statement` holds the first and last offset of
        the stretch in

        which every live object was published, and is empty while that is still being
        done. A reader

        that has read past the offsets in `written` knows of every change to a run
        object up to

        `seen_until`. `first` says that the watcher remembers no earlier report.'
      type: object
      properties:
        statement:
          type: array
          items:
            type: array
            minItems: 2
            maxItems: 2
            prefixItems:
            - type: integer
              minimum: 0
              maximum: 9223372036854775807
            - type: integer
              minimum: 0
              maximum: 9223372036854775807
            items: false
          default: []
        written:
          type: array
          items:
            type: integer
            minimum: 0
            maximum: 9223372036854775807
          default: []
        seen_until:
          anyOf:
          - type: string
            format: date-time
          - type: 'null'
          default: null
        first:
          type: boolean
          default: false
      required: []
    RollCallEvent:
      title: RollCallEvent
      type: object
      properties:
        type:
          enum:
          - io.runwake.v1.rollcall
        specversion:
          enum:
          - '1.0'
        id:
          type: string
          maxLength: 128
        source:
          type: string
          maxLength: 256
        time:
          type: string
          format: date-time
        subject:
          type: string
          maxLength: 128
        action:
          enum:
          - ADDED
          - DELETED
          - MODIFIED
        cluster:
          type: string
          maxLength: 128
        epoch:
          type: integer
          minimum: -2147483648
          maximum: 2147483647
        revision:
          type: string
          pattern: ^[0-9]{1,19}$
        namespace:
          type: string
          maxLength: 128
          default: ''
        name:
          type: string
          maxLength: 256
          default: ''
        resource:
          type: string
          maxLength: 256
          default: ''
        runuid:
          anyOf:
          - type: string
            maxLength: 128
          - type: 'null'
          default: null
        inferred:
          type: boolean
          default: false
        untracked:
          anyOf:
          - type: string
            maxLength: 128
          - type: 'null'
          default: null
        backfill:
          type: boolean
          default: false
        restated:
          type: boolean
          default: false
        clusterid:
          anyOf:
          - type: string
            maxLength: 128
          - type: 'null'
          default: null
        late:
          type: boolean
          default: false
        data:
          $ref: '#/components/schemas/RollCall'
      required:
      - type
      - specversion
      - id
      - source
      - time
      - subject
      - action
      - cluster
      - epoch
      - revision
      - data
    RollCall:
      title: RollCall
      description: 'Which objects exist. One that a reader knows from a listed scope,
        and is not here, is gone.


        A record speaks only for the keys that hash to `partition` of `partitions`
        and, among those,

        for the uids whose digest leaves `part` when divided by `parts`. `present`
        and `passed_over`

        are uid digests of 8 bytes each; the second are objects that exist but are
        not followed.

        An object that no scope covers is untracked for the reason `uncovered`. `cluster_ids`
        are the

        values that `clusterid` may have for this cluster, which the watcher has followed
        since the

        epoch `known_since`.'
      type: object
      properties:
        partition:
          type: integer
          minimum: -2147483648
          maximum: 2147483647
        partitions:
          type: integer
          minimum: 1
          maximum: 2147483647
        part:
          type: integer
          minimum: -2147483648
          maximum: 2147483647
          default: 0
        parts:
          type: integer
          minimum: 1
          maximum: 2147483647
          default: 1
        scopes:
          type: array
          items:
            $ref: '#/components/schemas/CalledScope'
          default: []
        uncovered:
          type: string
          maxLength: 128
          default: out_of_scope
        present:
          type: string
          contentEncoding: base64
          default: ''
        passed_over:
          type: string
          contentEncoding: base64
          default: ''
        cluster_ids:
          type: array
          items:
            type: string
            maxLength: 128
          default: []
        known_since:
          type: integer
          minimum: -2147483648
          maximum: 2147483647
          default: 0
      required:
      - partition
      - partitions
    CalledScope:
      title: CalledScope
      description: 'What a roll call says of one resource, in some namespaces or,
        if none is named, in all.


        With `revision`, it was listed whole at that resourceVersion. With `untracked`,
        it can''t be

        read. With neither, this roll call says nothing about it. `engines` are the
        values that

        `engine` has in its runs.'
      type: object
      properties:
        subject:
          enum:
          - pod
          - run
          - schedule
          - volume
        resource:
          type: string
          maxLength: 256
        kind:
          type: string
          maxLength: 256
        engines:
          type: array
          items:
            type: string
            maxLength: 128
          default: []
        namespaces:
          type: array
          items:
            type: string
            maxLength: 256
          default: []
        revision:
          anyOf:
          - type: string
            pattern: ^[0-9]{1,19}$
          - type: 'null'
          default: null
        untracked:
          anyOf:
          - type: string
            maxLength: 128
          - type: 'null'
          default: null
      required:
      - subject
      - resource
      - kind
    ChangeEvent:
      title: ChangeEvent
      description: A change as a CloudEvent. `subject` is the run's uid.
      type: object
      properties:
        type:
          enum:
          - io.runwake.v1.change
        specversion:
          enum:
          - '1.0'
        id:
          type: string
        source:
          type: string
        time:
          type: string
          format: date-time
        subject:
          type: string
        data:
          $ref: '#/components/schemas/Change'
      required:
      - type
      - specversion
      - id
      - source
      - time
      - subject
      - data
    Change:
      title: Change
      description: 'A change to a run, to one of its tasks, or to a pod that belongs
        to no task.


        `trigger` says what happened; unless it is "state" or "reopened", `previous`
        equals

        `state`. `final` is true for an outcome that the engine will not retry or
        reject. A

        "confirmed" change only makes an outcome final, and is the one kind that is
        not kept as

        history. `sequence` rises with each change of a run. `backfill` marks old
        news, from a first

        list or a restored backup, and `event_id` is the event that caused the change.

        `cached`, `repeats`, `started_at` and `finished_at` are a task''s, and `labels`
        the run''s.

        Only on Kafka, a run''s own change says whether it is `nested` in another,
        and has a `cause`.'
      type: object
      properties:
        id:
          type: string
        time:
          type: string
          format: date-time
        sequence:
          type: integer
        cluster:
          type: string
        namespace:
          type: string
        run_uid:
          type: string
        run_name:
          type: string
        run_attempt:
          type: integer
        engine:
          type: string
        subject:
          enum:
          - pod
          - run
          - task
        trigger:
          enum:
          - attempt
          - blocked
          - confirmed
          - deleted
          - deleting
          - disagreement
          - reason
          - reopened
          - repeat
          - restart
          - state
          - unblocked
        previous:
          anyOf:
          - enum:
            - failed
            - pending
            - running
            - succeeded
            - suspended
            - terminated
            - untracked
          - enum:
            - failed
            - pending
            - running
            - skipped
            - succeeded
            - terminated
            - untracked
          - type: 'null'
        state:
          anyOf:
          - enum:
            - failed
            - pending
            - running
            - succeeded
            - suspended
            - terminated
            - untracked
          - enum:
            - failed
            - pending
            - running
            - skipped
            - succeeded
            - terminated
            - untracked
        reason:
          anyOf:
          - type: string
          - type: 'null'
        message:
          anyOf:
          - type: string
          - type: 'null'
        final:
          type: boolean
        backfill:
          type: boolean
        event_id:
          type: string
        task_id:
          anyOf:
          - type: string
          - type: 'null'
          default: null
        task_name:
          anyOf:
          - type: string
          - type: 'null'
          default: null
        pod:
          anyOf:
          - type: string
          - type: 'null'
          default: null
        blocked:
          anyOf:
          - $ref: '#/components/schemas/Blocked'
          - type: 'null'
          default: null
        run_created_at:
          anyOf:
          - type: string
            format: date-time
          - type: 'null'
          default: null
        cached:
          type: boolean
          default: false
        repeats:
          type: integer
          default: 0
        started_at:
          anyOf:
          - type: string
            format: date-time
          - type: 'null'
          default: null
        finished_at:
          anyOf:
          - type: string
            format: date-time
          - type: 'null'
          default: null
        pipeline:
          anyOf:
          - type: string
          - type: 'null'
          default: null
        labels:
          type: object
          additionalProperties:
            type: string
          default: {}
        nested:
          type: boolean
          default: false
        cause:
          anyOf:
          - $ref: '#/components/schemas/Explanation'
          - type: 'null'
          default: null
      required:
      - id
      - time
      - sequence
      - cluster
      - namespace
      - run_uid
      - run_name
      - run_attempt
      - engine
      - subject
      - trigger
      - previous
      - state
      - reason
      - message
      - final
      - backfill
      - event_id
    Explanation:
      title: Explanation
      description: Why a run ended as it did. Only `message` can hold what a container
        wrote.
      type: object
      properties:
        reason:
          anyOf:
          - type: string
          - type: 'null'
        summary:
          type: string
        remedy:
          anyOf:
          - type: string
          - type: 'null'
          default: null
        node:
          anyOf:
          - type: string
          - type: 'null'
          default: null
        pod:
          anyOf:
          - type: string
          - type: 'null'
          default: null
        message:
          anyOf:
          - type: string
          - type: 'null'
          default: null
      required:
      - reason
      - summary
    FindingEvent:
      title: FindingEvent
      description: A finding's change as a CloudEvent. `subject` is the finding's
        id.
      type: object
      properties:
        type:
          enum:
          - io.runwake.v1.finding
        specversion:
          enum:
          - '1.0'
        id:
          type: string
        source:
          type: string
        time:
          type: string
          format: date-time
        subject:
          type: string
        data:
          $ref: '#/components/schemas/FindingChange'
      required:
      - type
      - specversion
      - id
      - source
      - time
      - subject
      - data
    FindingChange:
      title: FindingChange
      description: 'When it clears, only `id`, `time` and `status` differ from when
        it was raised.


        `name` is that of the run, schedule, node or cluster. `pipeline` and `labels`
        are those of the

        top run, or of a schedule''s last run.'
      type: object
      properties:
        id:
          type: string
        time:
          type: string
          format: date-time
        status:
          enum:
          - cleared
          - raised
        finding_id:
          type: string
        kind:
          enum:
          - bad_node
          - leaked_pod
          - missed_schedule
          - missing_volume
          - overdue
          - repeated_work
          - stale_cache
          - stale_cluster
          - stuck
        cluster:
          type: string
        name:
          type: string
        since:
          type: string
          format: date-time
        summary:
          type: string
        remedy:
          type: string
        cause:
          anyOf:
          - type: string
          - type: 'null'
          default: null
        namespace:
          anyOf:
          - type: string
          - type: 'null'
          default: null
        run_uid:
          anyOf:
          - type: string
          - type: 'null'
          default: null
        engine:
          anyOf:
          - type: string
          - type: 'null'
          default: null
        pipeline:
          anyOf:
          - type: string
          - type: 'null'
          default: null
        labels:
          type: object
          additionalProperties:
            type: string
          default: {}
      required:
      - id
      - time
      - status
      - finding_id
      - kind
      - cluster
      - name
      - since
      - summary
      - remedy
