"""The incident detectors: false alarms and delays, alone, against peers and in the product."""
