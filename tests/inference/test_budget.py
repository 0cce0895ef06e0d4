"""Requests wait their turn for what is scarce."""

import asyncio

from dlcli.inference.budget import Budget


def test_a_budget_serves_in_order_and_survives_a_client_that_leaves():
    async def scenario():
        budget, served = Budget(10, small=1, small_capacity=1), []

        async def use(amount):
            async with budget.claim(amount):
                served.append(amount)

        async with budget.claim(6):
            leaving, *others = [asyncio.create_task(use(amount)) for amount in (5, 99, 2, 1)]
            await asyncio.sleep(0)
            leaving.cancel()
            await asyncio.sleep(0)
            assert served == [1]
        await asyncio.gather(*others, use(10))
        return served

    assert asyncio.run(scenario()) == [1, 99, 2, 10]
