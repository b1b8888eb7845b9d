"""Middleware as a user would write it. It notes what it sees in the file that DEPUTE_HOME has for it."""

import json
import os

import dramatiq
from dramatiq.middleware import CurrentMessage, Retries, SkipMessage
from dramatiq.results import Results
from dramatiq.results.backends import RedisBackend

from depute.config.home import Home


def note(hook, message=None, **facts):
    with open(os.path.join(os.environ["DEPUTE_HOME"], "seen.jsonl"), "a") as file:
        sent = message and json.loads(message.encode())
        file.write(json.dumps({"hook": hook, "message": sent, **facts}) + "\n")


class Witness(dramatiq.Middleware):
    def after_worker_boot(self, broker, worker):
        note("boot")

    def before_process_message(self, broker, message):
        current = CurrentMessage.get_current_message()
        note("before", message, current=current and current.message_id)

    def after_process_message(self, broker, message, *, result=None, exception=None):
        note(
            "after", message, state=result and result["state"], raised=exception and type(exception).__name__
        )


class DiesOnce(dramatiq.Middleware):
    """Between a job's end and the other middleware's hearing of it."""

    def after_process_message(self, broker, message, *, result=None, exception=None):
        marker = os.path.join(os.environ["DEPUTE_HOME"], "died")
        if not os.path.exists(marker):
            open(marker, "w").close()
            os.kill(os.getpid(), 9)


class Censor(dramatiq.Middleware):
    def before_process_message(self, broker, message):
        if "forbidden" in message.args[0]:
            raise SkipMessage


def own_results():
    return Results(backend=RedisBackend(url=Home.find().redis_url))


class Patient(Retries):
    pass


class Unruly(dramatiq.Middleware):
    def after_process_message(self, broker, message, *, result=None, exception=None):
        raise SystemExit

    def before_ack(self, broker, message):
        raise SkipMessage
