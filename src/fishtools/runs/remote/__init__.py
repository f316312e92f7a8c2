"""`runOn`: the coordinator's side and the worker's side of a call on another machine.

Executors only carry bytes between the two. A run's `dispatch` sends `parcels` over a `link`, in the format of
`wire`. At the other end, `serving` hands them to a `worker_run`, which has the usual host and engine.
"""
