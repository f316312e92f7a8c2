"""`runOn`: the coordinator's side and the worker's side of a call on another machine.

Executors only carry bytes between the two, in the frames of `wire`. A run's `coordinator.dispatch` sends `orders`
over a `link`. At the other end `worker.server` hands them to a `worker.run`, which has the usual host and engine,
and answers with `reports`.
"""
