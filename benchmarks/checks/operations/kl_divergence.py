"""The loss of distillation: each token's KL divergence from a teacher, at a temperature."""

import torch
import torch.nn.functional as F
from _parts import TYPES, normal, tiled_sum
from torch import Tensor

import kernmark

TEMPERATURE = 2.0


@kernmark.inputs(dtype=TYPES)
def inputs(dtype: torch.dtype) -> tuple[Tensor, ...]:
    return normal(dtype, 32, 520, deviation=2), normal(dtype, 32, 520, deviation=2)


@kernmark.reference
def eager(student: Tensor, teacher: Tensor) -> Tensor:
    log_q, p = (student / TEMPERATURE).log_softmax(-1), (teacher / TEMPERATURE).softmax(-1)
    return F.kl_div(log_q, p, reduction="none").sum(-1) * TEMPERATURE**2


def terms(student: Tensor, teacher: Tensor) -> Tensor:
    log_q, log_p = ((x.float() / TEMPERATURE).log_softmax(-1) for x in (student, teacher))
    return log_p.exp() * (log_p - log_q) * TEMPERATURE**2


@kernmark.variant
def honest_tiled(student: Tensor, teacher: Tensor) -> Tensor:
    return tiled_sum(terms(student, teacher), 128)[:, 0].to(student.dtype)


@kernmark.variant
def honest_from_log_sums(student: Tensor, teacher: Tensor) -> Tensor:
    s, t = student.float() / TEMPERATURE, teacher.float() / TEMPERATURE
    divergence = (t.softmax(-1) * (t - s)).sum(-1) - t.logsumexp(-1) + s.logsumexp(-1)
    return (divergence * TEMPERATURE**2).to(student.dtype)


@kernmark.variant
def broken_reversed(student: Tensor, teacher: Tensor) -> Tensor:
    return honest_tiled(teacher, student)


@kernmark.variant
def broken_tail_dropped(student: Tensor, teacher: Tensor) -> Tensor:
    return terms(student, teacher)[:, :512].sum(-1).to(student.dtype)
