"""Undo a marker's last transaction on the marking page, by appending events that restore the previous values."""

from msgspec.structs import replace

from grader.course.model.event_log import Event, EventLog, split_current_and_conflicts
from grader.errors import UsageError


def build_undo_events(event_log: EventLog, author: str) -> list[Event]:
    """Return the events that undo the last transaction of `author` that has not been undone.

    Raise UsageError if there is none, or if a later change depends on it.
    """
    author_events = [event for event in event_log.events if event.source == "page" and event.author == author]
    undone_ids = {event.undone_transaction_id for event in author_events}
    transaction_id = next(
        (
            event.transaction_id
            for event in reversed(author_events)
            if not event.undone_transaction_id and event.transaction_id not in undone_ids
        ),
        None,
    )
    if not transaction_id:
        raise UsageError("You have nothing to undo.")
    restored_events = []
    for event in event_log.events:
        if event.transaction_id == transaction_id:
            restored_events += _find_events_to_restore(event, event_log)
    return [
        replace(event, author=author, source="page", undone_transaction_id=transaction_id) for event in restored_events
    ]


def _find_events_to_restore(event: Event, event_log: EventLog) -> list[Event]:
    """Return the current event and the conflicts that the key of `event` had before it."""
    events = event_log.get_events(event.key)
    if events[-1].content != event.content:
        raise UsageError(f"That cannot be undone, because {events[-1].author} has changed it since.")
    previous_event, conflicts = split_current_and_conflicts(event.key, events[: events.index(event)])
    if event.key.kind == "item" and previous_event.is_blank and _is_item_in_use(event, event_log):
        raise UsageError("That item cannot be taken back, because someone else has used it.")
    if event.key.kind == "start" and _has_later_item_marks(event, event_log):
        raise UsageError("Someone else has marked from that starting point. Change it on the rubric's page instead.")
    return [previous_event, *conflicts]


def _has_later_item_marks(start_event: Event, event_log: EventLog) -> bool:
    """Return whether another marker has a current rubric mark for the question that follows `start_event`."""
    later_events = event_log.events[event_log.events.index(start_event) :]
    return any(
        event.items and event.author != start_event.author and event_log.get_current(event.key) is event
        for event in later_events
        if event.key.question == start_event.key.question
    )


def _is_item_in_use(item_event: Event, event_log: EventLog) -> bool:
    """Return whether a current mark from another transaction uses the marker-created item of `item_event`."""
    mark_keys = {
        event.key
        for event in event_log.events
        if item_event.key.name in event.items and event.transaction_id != item_event.transaction_id
    }
    is_predefined = not item_event.key.name.isalnum()  # For an author's item, undo only restores the text.
    return not is_predefined and any(
        item_event.key.name in event_log.get_current(event_key).items for event_key in mark_keys
    )
