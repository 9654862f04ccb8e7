"""Run the public variants in a second child during the base run, to shorten a student's wait for slow code."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

from grader.evaluation.check_runner import CheckRunner
from grader.evaluation.executor import Executor
from grader.evaluation.plan import Question
from grader.evaluation.run_spec import RunSpec


@contextmanager
def run_variants_in_background(
    background_executor: Executor, runner: CheckRunner, public_specs: list[RunSpec], questions: list[Question]
) -> Iterator[None]:
    """Run `questions` on the variants among `public_specs`, while the `with` block runs the base dataset on `runner`.

    A variant skips the statements that failed or hung in the base run, which are not known in advance. So the results
    are merged into `runner` only if there were none. Otherwise `runner` runs the variants itself, when asked to.
    """
    base_spec, *variant_specs = public_specs
    background_runner, background_session = runner.copy_with_executor(background_executor), background_executor.session
    background_session.assume_clean_base_run()

    def run_variants() -> None:
        for spec in variant_specs:
            background_runner.run_checks(spec, questions)

    with ThreadPoolExecutor(1) as thread_pool:
        future = thread_pool.submit(run_variants)
        try:
            yield
            has_base_errors = bool(runner.executor.get_output(base_spec).stop_positions)
            is_base_clean = not has_base_errors and not runner.executor.session.has_terminated_child
            # An exception in the background recurs in the foreground, where it is reported.
            if is_base_clean and not future.exception() and not background_session.has_terminated_child:
                runner.merge_results(background_runner)
        finally:
            background_session.cancel_event.set()
