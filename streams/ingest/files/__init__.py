"""Files of actions and logs, and what every reader of a file shares."""
