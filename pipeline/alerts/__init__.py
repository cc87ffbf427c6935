"""Sending events to MQTT, webhooks and Redis Streams."""
