"""Compare a fit with the oracle."""

import numpy as np
from inference.reference import kinds_of_notes
from options.cases import CLASSES, CLUSTERED, LASSOS, RULES, TWO_CLASSES
from options.oracle import OVERDISPERSED, PLAIN, Problem, effects_of, name_of, stepwise
from options.running import MAX_ITER, model_of, options_of

# A fit that is told to stop may call itself converged within 0.001 standard errors.
TOLERANCES = {
    "optimality": 1e-6,
    "optimality if stopped": 2e-3,
    "theta": 1e-4,
    "search": 5e-4,  # the share of the loss at which a search by Newton steps stops
    "ridge": 0.01,  # The marginal likelihood's choice is not that of the leave-one-out loss, but loses little by it.
    "theta if stopped": 2e-3,
    "std errors if stopped": 1e-3,
    "left out if stopped": 1e-3,
    "refitted": 0.03,
    "refitted if stopped": 0.03,
}
TOLERANCE = 1e-6


def grid(result, problem, key):
    """(terms, classes) of one figure of the coefficients."""
    classes = list(dict.fromkeys(row["class"] for row in result["coefficients"])) or [None]
    figures = {(row["term"], row["class"]): row[key] for row in result["coefficients"]}
    assert set(figures) == {(name, each) for name in problem.names for each in classes}
    return np.array([[figures[name, each] for each in classes] for name in problem.names], float)


def coefficients(result, problem):
    theta = grid(result, problem, "estimate")
    if problem.family != "multinomial" or problem.every_class:
        return theta
    # The penalty treats all classes alike, though the table is against the first.
    theta = np.column_stack([np.zeros(len(theta)), theta])
    return theta - theta.mean(axis=1, keepdims=True)


def problem_for(case, data, result):
    given = options_of(case)
    used = {name: given.get(name, default) for name, default in {"l2": 0.0, "l1": 0.0, "degree": 1}.items()}
    assert result["goal"] == (case.goal or ("predict" if case.penalty else "explain"))
    if result["goal"] == "predict" and "few_events" in kinds_of_notes(result) and not case.firth:
        used["l2"] = "auto"
    assert set(result["chosen"]) == {name for name, value in used.items() if value == "auto"}
    used |= {name: result[name] for name in result["chosen"]}
    assert used == {name: result[name] for name in used}
    effects, size = effects_of(case, used["degree"]), result["training"]["theta"]
    if case.select:
        shown = {row["term"].replace("g[", "g|").split("|")[0] for row in result["coefficients"]}
        kept = [effect for effect in effects if name_of(effect) in shown]
        # A search among unfinished fits may end anywhere.
        assert case.stop or kept in stepwise(case, data, effects, size)
        effects = kept
    return Problem(case, data, effects, used["l2"], used["l1"], size), effects


def loss_of(case, measures):
    if case.family in CLASSES:
        return measures["log_loss"]
    return (measures["rmse"] ** 2 if case.family == "linear" else measures["deviance"]) / 2


def relative_error(found, expected):
    return np.max(abs(np.subtract(found, expected)) / np.abs(expected), initial=0)


def merit(rule, problem, called):
    (true_negative, false_positive), (false_negative, true_positive) = (
        [problem.weights[(problem.y == truth) & (called == call)].sum() for call in (0, 1)] for truth in (0, 1)
    )
    if rule == "f1":
        return 2 * true_positive / (2 * true_positive + false_positive + false_negative)
    if rule == "youden":
        return true_positive / (true_positive + false_negative) + true_negative / (true_negative + false_positive)
    return -(false_positive + 3 * false_negative) / problem.weights.sum()


def check_solver(case, result):
    solver = result["solver"]
    assert case.solver in ("auto", solver["name"])
    assert solver["converged"] or case.stop
    assert solver["converged"] != ("not_converged" in kinds_of_notes(result))
    assert case.stop != "max_iter" or solver["iterations"] <= MAX_ITER


def check_validation_method(case, result):
    method = result["validation"]["method"]
    if case.folds:
        assert f"{case.folds}-fold" in method
    elif case.select or case.firth or case.errors in CLUSTERED or case.penalty in LASSOS:
        assert "-fold" in method


def check_kind_of_errors(result, problem, theta):
    """Where the dispersion is neither plain nor clear, there may be a note or none."""
    kinds = set(result["intervals"].split(", ")) - {"penalised"} or {"classical"}
    assert kinds == {
        "profile" if problem.case.firth and problem.errors(theta) == "classical" else problem.errors(theta)
    }
    if problem.may_be_overdispersed and not problem.relative:
        noted = "overdispersion" in kinds_of_notes(result)
        assert problem.dispersion(theta) > PLAIN if noted else problem.dispersion(theta) < OVERDISPERSED


def errors_left_out(case, result, problem, theta):
    loss = loss_of(case, result["validation"])
    errors = {"left out": relative_error(loss, problem.loss_left_out(theta))}
    differs = errors["left out"] > (TOLERANCES["left out if stopped"] if case.stop else TOLERANCE)
    if differs and len(swaying := problem.swaying_rows(theta)):
        # Some of these rows were really refitted, though the result does not say which.
        return {"refitted": relative_error(loss, problem.loss_left_out(theta, swaying))}
    if case.threshold in RULES and not case.stop:
        chances = problem.likelihood.means(problem.scores_left_out(theta))[:, 0]
        best = max(merit(case.threshold, problem, chances >= cut) for cut in chances)
        errors["threshold"] = best - merit(case.threshold, problem, chances >= result["threshold"] - 1e-9)
    return errors


def shortfall_of_search(case, data, result, problem, effects):
    """How much lower, as a share, the leave-one-out loss is for a neighbour of what `auto` chose."""
    rivals = [(effects, result["l2"] * step) for step in (1 / 3, 3) if case.penalty == "l2 auto"]
    if case.terms == "degree auto" and case.penalty != "l2 auto":
        degrees = {max(result["degree"] - 1, 1), result["degree"] + 1}
        rivals += [(effects_of(case, degree), result["l2"]) for degree in degrees]
    rivals = [Problem(case, data, *rival, size=problem.size) for rival in rivals]
    own, *others = (each.searched_loss() for each in [problem, *rivals])
    return max(0, 1 - min(others, default=own) / own)


def errors_of(case, data, model, means, predicted):
    """Assert what is exact, and return the size of each numerical error by name."""
    result = model.to_dict()
    problem, effects = problem_for(case, data, result)
    theta = coefficients(result, problem)
    assert result["model"] == model_of(case)
    assert result["rows"]["used"] == problem.used.sum()
    check_solver(case, result)

    errors = {"predictions": abs(means[problem.used] - problem.predictions(theta)).max()}
    # A negative binomial's loss needs its theta, which an unfinished fit does not report.
    has_loss = case.family != "negbin" or result["solver"]["converged"]
    if has_loss:
        loss = problem.mean_loss(problem.scores(theta))
        errors["training"] = relative_error(loss_of(case, result["training"]), loss)
        if not case.firth:
            errors["cost"] = relative_error(result["solver"]["cost"], problem.cost(theta))
    if case.family in TWO_CLASSES:
        assert case.threshold in RULES or result["threshold"] == (case.threshold or 0.5)
        assert np.array_equal(predicted, means[:, 1] >= result["threshold"])
    elif case.family in CLASSES:
        assert np.array_equal(predicted, means.argmax(axis=1))

    std_errors = grid(result, problem, "std_error")
    if not result["solver"]["converged"]:
        assert np.isnan(std_errors).all()
        assert result["validation"] is None
        assert not has_loss or problem.violation(theta) > TOLERANCE
        return errors

    at_optimum = {"optimality": problem.violation(theta)}
    if case.family == "negbin":
        at_optimum["theta"] = problem.violation_of_size(theta)
    untested = case.penalty or result["goal"] == "predict"
    assert np.isnan(grid(result, problem, "p_value")).all() == bool(untested or not problem.names)
    if case.penalty in LASSOS or (result["l2"] and not case.penalty):
        assert np.isnan(std_errors).all()
    else:
        check_kind_of_errors(result, problem, theta)
        at_optimum["std errors"] = relative_error(std_errors, problem.std_errors(theta))
    check_validation_method(case, result)
    if result["validation"]["method"] == "leave-one-out":
        at_optimum |= errors_left_out(case, result, problem, theta)
    if not (case.stop or case.firth or case.errors in CLUSTERED or case.penalty in LASSOS):
        errors["ridge" if case.penalty == "l2 auto" else "search"] = shortfall_of_search(
            case, data, result, problem, effects
        )
    return errors | {name + " if stopped" * bool(case.stop): error for name, error in at_optimum.items()}


def excessive(errors):
    return {name: error for name, error in errors.items() if not error <= TOLERANCES.get(name, TOLERANCE)}
