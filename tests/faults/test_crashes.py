import random
import time

from tests.faults.cohort import BusyCohort
from tests.support.processes import ServerProcess
from tests.support.wire import site_of


def test_a_server_killed_at_random_moments_loses_nothing(settings, pytestconfig):
    kills, moments = pytestconfig.getoption("--kills"), random.Random(0)
    with (
        ServerProcess(settings) as server,
        site_of(server) as site,
        BusyCohort(server, site, invitations=10 * kills + 10) as cohort,
    ):
        for _ in range(kills):
            cohort.make_progress()
            time.sleep(moments.uniform(0, 0.1))
            server.kill()
            before_the_kill = cohort.take_latest_requests()
            server.launch().wait_until_ready()
            cohort.replay(before_the_kill)
