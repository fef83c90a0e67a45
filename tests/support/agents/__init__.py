"""Small agents on real SDKs with scripted models. Each module is a program that exports traces."""
