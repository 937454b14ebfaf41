"""Tells people and programs about queued requests: signed webhooks, Slack and the providers' hook."""
