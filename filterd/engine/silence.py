"""Learn, gently, from confident verdicts that nobody corrected.

Silence means assent only while people are in fact correcting, so their corrections alone pay for
it. No amount of mail from outside raises that budget.
"""

import msgspec

from filterd.engine.records import restore
from filterd.engine.teacher import Teacher, spam_lead
from filterd.engine.weighing import SPAM_LEARNER
from filterd.store import counters, history, lessons
from filterd.store.history import DAY, Delivery
from filterd.tokens.hashing import tokenise

_SHARE_OF_A_LESSON = 0.5
_BUDGET_PER_CORRECTION = 10.0
_BUDGET_DAYS = 14
_STEP = 100


def learn_from_silence(teacher: Teacher) -> bool:
    """Takes one small step. Returns whether more deliveries are waiting."""
    transaction, now = teacher.transaction, teacher.now
    start = transaction.counters[counters.SILENCE_THROUGH] / 1000
    end = now - teacher.settings.silence_days * DAY
    due = history.between(transaction.sql, start, end, _STEP)
    if not due:
        return False
    since = now - _BUDGET_DAYS * DAY
    budget = _BUDGET_PER_CORRECTION * lessons.count_influential_corrections(transaction.sql, since)
    budget -= lessons.influence_of_silence(transaction.sql, since)
    for delivery in due:
        if budget < _SHARE_OF_A_LESSON:
            transaction.counters[counters.SILENCE_THROUGH] = int(end * 1000)
            return False
        budget -= _learn(teacher, delivery)
    transaction.counters[counters.SILENCE_THROUGH] = int(due[-1].id[:12], 16) + 1
    return len(due) == _STEP


def _learn(teacher: Teacher, delivery: Delivery) -> float:
    transaction, label = teacher.transaction, delivery.verdict
    if label == "unsure" or transaction.lessons_about(delivery.identity):
        return 0
    message = restore(delivery, history.words_of(transaction.sql, delivery.id))
    if message.is_test:
        return 0
    tokens = tokenise(message.words)
    # The shared model must agree by itself: one user's taste may have given the verdict.
    lead = spam_lead(tokens, transaction.model.spam.lookup(tokens.hashes), label)
    influence = _SHARE_OF_A_LESSON * SPAM_LEARNER.surprise(lead) if lead > 0 else 0
    if influence:
        # Nobody chose to keep this message, so its sender and subject do not outlive history.
        anonymous = msgspec.structs.replace(message, sender="", subject="")
        teacher.record(anonymous, tokens, label, "silence", influence)
    return influence
