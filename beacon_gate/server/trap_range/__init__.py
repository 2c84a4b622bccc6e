"""The trap range over HTTP and MCP. It is imported only when the range is on."""

from beacon_gate.server.trap_range import boards, cards, shop

RANGE_ROUTES = (*cards.ROUTES, *boards.ROUTES, *shop.ROUTES)
