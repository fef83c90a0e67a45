"""The daily report: what needs attention, and then each tenant."""
