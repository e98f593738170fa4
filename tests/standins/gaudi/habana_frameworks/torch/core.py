from . import rules

mark_step = rules.mark_step
