"""Uses of the log beside the processor: replay, audit and export. None joins a consumer group."""
