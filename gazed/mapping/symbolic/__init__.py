"""Symbolic regression (Hassoumi et al., 2019): a mapper whose formula is itself searched for."""

from gazed.mapping.model import Kind
from gazed.mapping.symbolic.fitting import determined, fit, refit
from gazed.mapping.symbolic.formula import Formula

KIND = Kind(Formula, fit, folds=6, refit=refit, determined=determined)

__all__ = ["KIND", "Formula"]
