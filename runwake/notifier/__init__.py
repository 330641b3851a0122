"""`runwake notify`: consumer groups that post news, which is changes and findings, to webhooks."""
