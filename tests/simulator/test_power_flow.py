from dataclasses import replace

import pytest

from powersim import InputError, power_flow
from powersim.cases.case import Load


def with_units(case, **changes):
    units = (replace(unit, **changes.get(f"unit_{unit.name}", {})) for unit in case.generators)
    return replace(case, generators=tuple(units))


@pytest.mark.parametrize(("limits", "q", "side"), [({"q_max": 2.0}, 200, -1), ({"q_min": 2.6}, 260, 1)])
def test_a_unit_at_its_limit_lets_its_voltage_go(kundur, limits, q, side):
    flow = power_flow(with_units(kundur, unit_2_1=limits))
    assert flow.q_mvar[1] == pytest.approx(q)
    assert side * (flow.vm[1] - 1.01) > 1e-3 and flow.vm[0] == pytest.approx(1.03)


def test_a_limit_met_only_on_the_way_is_released(kundur):
    # Unit 1 is below its lower limit at first, and comes off it once unit 2 is at its ceiling.
    flow = power_flow(with_units(kundur, unit_1_1={"q_min": 1.9}, unit_2_1={"q_max": 1.8}))
    assert flow.q_mvar[0] > 200 and flow.vm[0] == pytest.approx(1.03)


def test_plants_share_a_remote_bus(kundur):
    remote = {"regulated_bus": 6, "v_set": 0.99}
    flow = power_flow(
        with_units(kundur, unit_1_1=remote | {"q_share": 25}, unit_2_1=remote | {"q_share": 75})
    )
    assert flow.vm[5] == pytest.approx(0.99) and flow.q_mvar[1] == pytest.approx(3 * flow.q_mvar[0])
    flow = power_flow(with_units(kundur, unit_1_1=remote | {"q_max": 1.5}, unit_2_1=remote))
    assert flow.vm[5] == pytest.approx(0.99) and flow.q_mvar[0] == pytest.approx(150)


def test_units_of_a_bus_share_by_rating_within_limits(kundur):
    whole = kundur.generators[1]
    parts = (replace(whole, power=5, base_mva=600), replace(whole, id="2", power=2, base_mva=300))
    case = replace(kundur, generators=(kundur.generators[0], *parts, *kundur.generators[2:]))
    total = power_flow(kundur).q_mvar[1]
    assert power_flow(case).q_mvar[1:3] == pytest.approx([total * 2 / 3, total / 3])
    assert power_flow(with_units(case, unit_2_2={"q_max": 0.5})).q_mvar[1:3] == pytest.approx(
        [total - 50, 50]
    )


def test_a_poor_stored_solution_does_not_matter(kundur):
    buses = tuple(bus if bus.is_swing else replace(bus, vm=0.4, va=bus.number) for bus in kundur.buses)
    assert power_flow(replace(kundur, buses=buses)).vm == pytest.approx(power_flow(kundur).vm)


def test_unsolvable_grids_are_explained(kundur):
    with pytest.raises(InputError, match=r"does not converge.*bus 8"):
        power_flow(replace(kundur, loads=(*kundur.loads, Load(8, 90))))
    with pytest.raises(InputError, match=r"\(1\) are not connected to a swing bus"):
        power_flow(replace(kundur, branches=tuple(b for b in kundur.branches if b.from_bus != 1)))
    with pytest.raises(InputError, match="swing bus 3 has no generator"):
        power_flow(replace(kundur, generators=kundur.generators[:2]))
