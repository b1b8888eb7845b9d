"""What a caller can tell a job after submitting it. The fields are the arguments of `Client`'s methods."""

from typing import Literal

from pydantic import BaseModel, ConfigDict, Field

from depute.request import Mode, Name, Text, Texts


class Retargeting(BaseModel):
    model_config = ConfigDict(extra="forbid")

    chain: Texts = Field([], description="Switch to these targets.")
    mode: Mode | None = Field(None, description="Switch to this mode.")


class Steering(Retargeting):
    text: Text = ""
    later: bool = Field(False, description="Do not interrupt: make it the next turn.")


class Decision(BaseModel):
    model_config = ConfigDict(extra="forbid")

    decision: Literal["approve", "deny", "answer"]
    text: Text = Field("", description="The answer.")
    question: Name | None = Field(None, description="Its id. Default: the oldest.")
