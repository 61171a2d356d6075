"""A thread pool whose tasks each borrow a resource, such as a player or a pair of agents."""

import queue
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Concatenate, Self


class ResourcePool[Resource]:
    """One thread for each of `resources`. Leaving its context cancels the queued tasks."""

    def __init__(self, resources: Sequence[Resource]) -> None:
        self._idle: queue.SimpleQueue[Resource] = queue.SimpleQueue()
        for resource in resources:
            self._idle.put(resource)
        self._executor = ThreadPoolExecutor(len(resources))

    def submit[**Arguments, T](
        self,
        function: Callable[Concatenate[Resource, Arguments], T],
        *args: Arguments.args,
        **kwargs: Arguments.kwargs,
    ) -> Future[T]:
        """Schedule `function` with an idle resource as its first argument."""

        def run_task() -> T:
            resource = self._idle.get()
            try:
                return function(resource, *args, **kwargs)
            finally:
                self._idle.put(resource)

        return self._executor.submit(run_task)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception_info: object) -> None:
        self._executor.shutdown(cancel_futures=True)
