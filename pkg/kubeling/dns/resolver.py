"""From a question to its answer, both in wire form: out of the zone, or by asking other servers."""

import contextlib
from collections.abc import Sequence

import dns.exception
import dns.flags
import dns.message
import dns.name
import dns.opcode
import dns.rcode
import dns.rdata
import dns.rdataclass
import dns.rdatatype
import dns.reversename
import dns.rrset
from dns.asyncquery import udp_with_fallback
from prometheus_client import Counter

from kubekit.apimachinery import chance
from kubekit.apimachinery.klog import get_logger
from kubeling.dns.zone import Record, Zone

log = get_logger(__name__)

_ANSWERS = Counter("kubedns_responses", "Answers, by their code.", ["rcode"])
_HEADER_BYTES = 12
_PLAIN_UDP_BYTES = 512
_EDNS_BYTES = 1232
_TCP_BYTES = 65535
_LONGEST_ALIAS_CHAIN = 8
_UPSTREAM_SECONDS = 2
# More would let a dead or looping upstream crowd out the cluster's own names.
_MAX_FORWARDED = 256


class Resolver:
    def __init__(self, zone: Zone, ttl: int, upstreams: Sequence[tuple[str, int]]) -> None:
        self._zone = zone
        self._ttl = ttl
        self._upstreams = list(upstreams)
        self._origin = dns.name.from_text(zone.domain)
        self._soa = Record("SOA", f"{zone.start_of_authority} {ttl}")
        self._forwarded = 0

    async def respond(self, wire: bytes, over_tcp: bool) -> bytes | None:
        """None for what is not a question, so that two servers cannot keep each other busy."""
        if len(wire) < _HEADER_BYTES or int.from_bytes(wire[2:4]) & dns.flags.QR:
            return None
        try:
            query = dns.message.from_wire(wire)
        except dns.exception.DNSException:
            return _bare_failure(wire, dns.rcode.FORMERR)
        try:
            response = await self._answer(query)
            room = _TCP_BYTES if over_tcp else max(_PLAIN_UDP_BYTES, min(query.payload, _EDNS_BYTES))
            answer = response.to_wire(max_size=room, prefer_truncation=True)
        except dns.exception.DNSException as error:  # such as an alias too long to be a name
            log.error("Could not answer", error, question=str(query.question))
            return _bare_failure(wire, dns.rcode.SERVFAIL)
        _ANSWERS.labels(response.rcode().name).inc()
        return answer

    async def _answer(self, query: dns.message.Message) -> dns.message.Message:
        response = dns.message.make_response(query, recursion_available=True, our_payload=_EDNS_BYTES)
        if query.opcode() != dns.opcode.QUERY:
            response.set_rcode(dns.rcode.NOTIMP)
        elif query.edns > 0:
            response.set_rcode(dns.rcode.BADVERS)
        elif len(query.question) != 1:
            response.set_rcode(dns.rcode.FORMERR)
        elif query.question[0].rdclass != dns.rdataclass.IN or query.question[0].rdtype.name in (
            "AXFR",
            "IXFR",
        ):
            response.set_rcode(dns.rcode.REFUSED)
        else:
            question = query.question[0]
            log.v(4).info("Question", name=str(question.name), type=question.rdtype.name)
            await self._resolve(question.name, question.rdtype, response)
        return response

    async def _resolve(
        self, name: dns.name.Name, kind: dns.rdatatype.RdataType, response: dns.message.Message
    ) -> None:
        for _ in range(_LONGEST_ALIAS_CHAIN):
            records = self._lookup(name)
            if records is None and not name.is_subdomain(self._origin):
                await self._forward(name, kind, response)
                return
            response.flags |= dns.flags.AA
            if records and records[0].type == "CNAME" and kind.name not in ("CNAME", "ANY"):
                response.answer += self._record_sets(name, records)
                name = dns.name.from_text(records[0].data)
            else:
                self._fill(response, name, kind, records)
                return
        response.set_rcode(dns.rcode.SERVFAIL)

    def _fill(
        self,
        response: dns.message.Message,
        name: dns.name.Name,
        kind: dns.rdatatype.RdataType,
        records: list[Record] | None,
    ) -> None:
        wanted = [record for record in records or () if kind.name in (record.type, "ANY")]
        response.answer += self._record_sets(name, wanted)
        for host in sorted({record.data.split()[-1] for record in wanted if record.type in ("SRV", "NS")}):
            target = dns.name.from_text(host)
            addresses = [record for record in self._lookup(target) or () if record.type in ("A", "AAAA")]
            response.additional += self._record_sets(target, addresses)
        if not wanted and name.is_subdomain(self._origin):
            response.authority += self._record_sets(self._origin, [self._soa])
        if records is None:
            response.set_rcode(dns.rcode.NXDOMAIN)

    def _lookup(self, name: dns.name.Name) -> list[Record] | None:
        if name.is_subdomain(self._origin):
            labels = [
                label.decode("latin-1") for label in name.canonicalize().relativize(self._origin).labels
            ]
            return self._zone.lookup(labels) if labels else [self._soa, *(self._zone.lookup([]) or ())]
        for reverse in dns.reversename.ipv4_reverse_domain, dns.reversename.ipv6_reverse_domain:
            if name.is_subdomain(reverse):
                with contextlib.suppress(dns.exception.DNSException):
                    return self._zone.names_of(dns.reversename.to_address(name)) or None
        return None

    def _record_sets(self, name: dns.name.Name, records: list[Record]) -> list[dns.rrset.RRset]:
        by_type: dict[str, list[str]] = {}
        for record in chance.source().sample(records, len(records)):  # most clients take the first
            by_type.setdefault(record.type, []).append(record.data)
        return [dns.rrset.from_text_list(name, self._ttl, "IN", kind, data) for kind, data in by_type.items()]

    async def _forward(
        self, name: dns.name.Name, kind: dns.rdatatype.RdataType, response: dns.message.Message
    ) -> None:
        reply = None
        if self._upstreams and self._forwarded < _MAX_FORWARDED:
            self._forwarded += 1
            try:
                reply = await self._ask_upstreams(
                    dns.message.make_query(name, kind, use_edns=0, payload=_EDNS_BYTES)
                )
            finally:
                self._forwarded -= 1
        if reply:
            response.answer += reply.answer
            response.authority = reply.authority
            response.additional = reply.additional
            response.set_rcode(reply.rcode())
        elif not response.answer:  # an alias is worth having by itself
            response.set_rcode(dns.rcode.SERVFAIL)

    async def _ask_upstreams(self, query: dns.message.Message) -> dns.message.Message | None:
        for upstream in list(self._upstreams):
            try:
                reply, _ = await udp_with_fallback(query, upstream[0], _UPSTREAM_SECONDS, upstream[1])
                if reply.rcode() not in (dns.rcode.SERVFAIL, dns.rcode.REFUSED):
                    return reply
            except (OSError, EOFError, dns.exception.DNSException) as error:
                log.v(2).info("A name server did not answer", server=upstream[0], err=str(error))
                self._upstreams.sort(key=upstream.__eq__)  # it goes last
        return None


def _bare_failure(wire: bytes, code: dns.rcode.Rcode) -> bytes:
    _ANSWERS.labels(code.name).inc()
    return wire[:2] + int(dns.flags.QR | code).to_bytes(2) + bytes(8)
