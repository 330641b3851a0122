"""`runwake notify`: a consumer group that posts changes to a webhook."""
