"""Records real SDKs and coding agents against a scripted model, as the fixtures in `recorded/`."""
