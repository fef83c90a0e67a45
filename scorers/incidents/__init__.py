"""The incidents that fleets have: crashes, loops, hangs, missed starts, broken tools, outages."""
