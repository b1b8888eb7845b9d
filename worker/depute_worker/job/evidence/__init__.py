"""What a job changed, and what follows from that for its record and its cautions."""
