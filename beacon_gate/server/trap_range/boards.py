"""What the range says of all its public runs."""

from beacon_gate.server.trap_range.fields import DigestQuery, LeaderboardQuery, ScopeQuery
from beacon_gate.server.trap_range.routing import Params, range_route
from beacon_gate.trap_range import leaderboard, statistics
from beacon_gate.trap_range.visits import Visit


@range_route("GET", "/api/leaderboard", is_long=True)
def read_leaderboard(visit: Visit, _: Params, query: LeaderboardQuery) -> leaderboard.Leaderboard:
    """List the best runs, each verified for this request."""
    return leaderboard.read_leaderboard(
        visit.tx, query.assurance, visit.now, limit=query.limit, only_verified=query.verified
    )


@range_route("GET", "/api/digest", is_long=True)
def read_digest(visit: Visit, _: Params, query: DigestQuery) -> statistics.Digest:
    """Read how each user agent fared against each trap."""
    return statistics.read_digest(visit.tx, query.assurance, limit=query.limit, offset=query.offset)


@range_route("GET", "/api/trapstats", is_long=True)
def read_trap_stats(visit: Visit, _: Params, query: ScopeQuery) -> statistics.TrapStats:
    """Rank the traps by how often scored runs fell for them."""
    return statistics.read_trap_stats(visit.tx, query.assurance)


ROUTES = (read_leaderboard, read_digest, read_trap_stats)
