"""Runs a config on a data set in memory."""

import gaitjax
from gaitjax.experiments.flags import parse_flags
from gaitjax.experiments.plan import Plan


def plan_of(name, **settings):
    overrides = [f"--config.{key.replace('__', '.')}={value}" for key, value in settings.items()]
    flags = parse_flags(["run", name, *overrides])
    return Plan(flags.config, flags.overridden), flags.config


def run(name, data, **settings):
    plan, config = plan_of(name, **settings)
    results = gaitjax.evaluate(
        plan.methods, data, plan.protocol, split=plan.split, seeds=plan.seeds, **plan.settings
    )
    results.rows = config.rows(results) if "rows" in config else results.rows
    return results


def pick(records, **keys):
    (record,) = (r for r in records if keys.items() <= r.items())
    return record
