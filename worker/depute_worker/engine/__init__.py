"""What runs jobs: the broker, the runner, failover, the monitor and the local stack."""
