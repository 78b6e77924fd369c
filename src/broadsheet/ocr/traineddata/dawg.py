"""Look up words in the directed acyclic word graph (DAWG) of a .traineddata file."""

from collections.abc import Iterable, Iterator

from broadsheet.ocr.traineddata.binary_reader import BinaryReader

DAWG_MAGIC_NUMBER = 42
MAX_WORD_LENGTH = 40
MAX_STEPS_WITHOUT_WORD = 50_000
"""A traversal that visits this many nodes without completing a word is in a cycle of a corrupt graph."""
LAST_EDGE_FLAG = 1
WORD_END_FLAG = 4
FLAG_BITS = 3
ROOT_NODE = 0
NO_NODE = -1

type Edges = dict[int, tuple[int, bool]]
"""By character id, an edge's target node and whether the edge completes a word."""


class WordList:
    """A set of words, each a sequence of character ids.

    An edge is 64 bits: from the highest, a target node, three flags and a character id. A node is identified by the
    index of its first edge, and is unpacked on first use.
    """

    def __init__(self, data: bytes) -> None:
        reader = BinaryReader(data)
        magic_number, character_count, edge_count = reader.read_integers("hii")
        self._packed_edges = reader.read_array("<u8", edge_count)
        if magic_number != DAWG_MAGIC_NUMBER or not 0 < character_count < 1 << 16:
            raise ValueError(f"its word list is damaged: magic number {magic_number}, {character_count} characters")
        self._character_count = character_count
        self._character_bits = character_count.bit_length()
        self._edges_by_node: dict[int, Edges] = {NO_NODE: {}}

    def __contains__(self, character_ids: Iterable[int]) -> bool:
        return self._follow_edges(character_ids)[1]

    def __iter__(self) -> Iterator[tuple[int, ...]]:
        stack: list[tuple[int, tuple[int, ...]]] = [(ROOT_NODE, ())]
        steps_without_word = 0
        while stack:
            steps_without_word += 1
            if steps_without_word == MAX_STEPS_WITHOUT_WORD:
                return
            node, prefix = stack.pop()
            edges = self._edges_by_node.get(node) or self._unpack_edges(node)
            for character_id, (target, is_word) in edges.items():
                if is_word:
                    steps_without_word = 0
                    yield (*prefix, character_id)
                if len(prefix) < MAX_WORD_LENGTH:
                    stack.append((target, (*prefix, character_id)))

    def has_prefix(self, character_ids: Iterable[int]) -> bool:
        """Return whether a longer word starts with `character_ids`."""
        return self._follow_edges(character_ids)[0] != NO_NODE

    def _follow_edges(self, character_ids: Iterable[int]) -> tuple[int, bool]:
        """Return the node that `character_ids` lead to, or `NO_NODE`, and whether they form a word."""
        node = ROOT_NODE
        is_word = False
        for character_id in character_ids:
            edge = (self._edges_by_node.get(node) or self._unpack_edges(node)).get(character_id)
            if edge is None:
                return NO_NODE, False
            node, is_word = edge
        return node, is_word

    def _unpack_edges(self, node: int) -> Edges:
        edges: Edges = {}
        if node == NO_NODE:
            return edges
        for index in range(node, min(node + self._character_count, len(self._packed_edges))):
            target_and_flags, character_id = divmod(self._packed_edges.item(index), 1 << self._character_bits)
            if character_id < self._character_count:
                target = target_and_flags >> FLAG_BITS or NO_NODE
                edges[character_id] = (target, bool(target_and_flags & WORD_END_FLAG))
            if target_and_flags & LAST_EDGE_FLAG:
                break
        self._edges_by_node[node] = edges
        return edges
