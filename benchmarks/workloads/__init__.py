"""One module a workload: `f`, its `inputs`, a manually derived gradient and ports to peers."""
