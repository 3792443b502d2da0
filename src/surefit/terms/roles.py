"""A parsed formula meets the columns' types: which variables are categories, and what a comparison with text means."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import datetime
from functools import reduce
from operator import mul

from surefit.errors import OptionError
from surefit.notes import listed
from surefit.tables import ColumnType
from surefit.tables.words import quoted
from surefit.terms import date_parts
from surefit.terms.effects import Effect, Variable
from surefit.terms.expressions import Expression
from surefit.terms.level_names import find_level
from surefit.terms.smooths import Smooth


def in_their_roles(effects: Sequence[Effect], types: Sequence[ColumnType]) -> list[Effect]:
    """Return the effects, with each variable in the role that C() or its column's type gives it."""
    by_name = {type.name: type for type in types}

    def in_role(variable: Variable, power: int, effect: Effect) -> Variable:
        if variable.expression:
            return replace(variable, expression=typed(variable.expression, by_name))
        if by_name[variable.column].kind != "category":
            return variable
        if isinstance(variable.basis, Smooth):
            if variable.basis.kind == "cycle" or (variable.basis.kind == "curve" and effect.degree > 1):
                raise _not_a_number(effect.name(), by_name[variable.column])
        elif variable.basis or power > 1:
            raise _not_a_number(Effect(((variable.whole, power),)).name(), by_name[variable.column])
        return Variable(variable.column, "category")

    def settled(effect: Effect) -> Effect:
        factors = [(in_role(variable, power, effect), power) for variable, power in effect.factors]
        return Effect(tuple(factors), True) if effect.penalised else reduce(mul, [Effect((each,)) for each in factors])

    return with_own_terms(list(map(settled, effects)))


def with_own_terms(effects: Sequence[Effect]) -> list[Effect]:
    """Give each column of an s(a, b), and what a curve is by, a term of its own if it has none.

    An s(x) holds a straight line, and so takes the place of a plain x.
    """
    if not any(effect.penalised for effect in effects):
        return list(dict.fromkeys(effects))
    alone, own = {replace(effect.factors[0][0], basis=None) for effect in effects if effect.degree == 1}, []
    for effect in (each for each in effects if each.penalised and each.degree > 1):
        for variable, _ in effect.factors:
            if not variable.basis and variable not in alone:
                own.append(Effect.of(variable))
            elif variable.basis and not effect.has_line and replace(variable, basis=None) not in alone:
                own += [Effect.smooth(replace(variable, basis=Smooth("curve")))] * (effect.smooths[0].kind == "margin")
    wider = [each for each in effects if each.penalised and each.degree == 1 and (each.has_line or each.categories)]
    replaced = {Effect.of(replace(each.factors[0][0], basis=None)) for each in wider}
    return [effect for effect in dict.fromkeys([*own, *effects]) if effect not in replaced]


def typed(whole: Expression, types: Mapping[str, ColumnType]) -> Expression:
    """Return the expression with each text in it as a level or a date, or say why it makes no sense."""

    def of_kind(kind: str, operands: Sequence[Expression]) -> Expression | None:
        return next((each for each in operands if each.operator == "column" and types[each.text].kind == kind), None)

    def settle(each: Expression) -> Expression:
        literal = next((operand for operand in each.operands if operand.operator in ("text", "number")), None)
        if each.operator in ("==", "!=") and literal and (category := of_kind("category", each.operands)):
            level = chosen_level(
                category.text, types[category.text].levels, literal.text, f"The formula's {whole.name}"
            )
            return Expression("is" if each.operator == "==" else "is not", (category,), level)
        if of_kind("category", [each]):
            raise _not_a_number(whole.name, types[each.text])
        if each.operator in date_parts.PARTS and not of_kind("date", each.operands):
            raise OptionError(f"The formula takes {each.name}, but {each.operands[0].spelling} is not a date.")
        if each.operator == "text":
            raise OptionError(f"In the formula's {whole.name}, text can only be compared with a category or a date.")
        dated = each.is_logical and of_kind("date", each.operands)
        return replace(each, operands=tuple(_date(o) if dated and not o.columns else settle(o) for o in each.operands))

    return settle(whole)


def chosen_level(name: str, levels: Sequence[str], asked: str, subject: str) -> str:
    if (level := find_level(levels, asked)) is None:
        raise OptionError(f"{subject} names {quoted(asked)}, which is not a level of {name}. It has {listed(levels)}.")
    return level


def _date(literal: Expression) -> Expression:
    try:
        if literal.operator == "text" and literal.text[4:5] == "-" and not datetime.fromisoformat(literal.text).tzinfo:
            return replace(literal, operator="date")
    except ValueError:
        pass
    raise OptionError(
        f'The formula compares a date with {literal.spelling}. Write a date as "2024-01-31", or use year().'
    )


def _not_a_number(term: str, type: ColumnType) -> OptionError:
    example = f'I({type.name} == "{type.levels[-1]}")' if type.levels else "a comparison"
    return OptionError(f"The formula takes {term}, but {type.name} is a category. Use it as it is, or as in {example}.")
