"""Where each qubit lies in the stored state, once CNOT, CZ and swap gates are only noted."""

from __future__ import annotations

from typing import NamedTuple

from hybridq.circuit import Pauli
from hybridq.sim.bits import parity


class Product(NamedTuple):
    """The operator `i**power * X**flip * Z**sign` on the stored state."""

    flip: int = 0
    sign: int = 0
    power: int = 0

    def times(self, other: Product) -> Product:
        power = self.power + other.power + 2 * parity(self.sign & other.flip)
        return Product(self.flip ^ other.flip, self.sign ^ other.sign, power % 4)


class Frame:
    """`x[q]` and the mask `z[q]` are qubit q's X and Z, as operators on the stored state."""

    def __init__(self, n_qubits: int) -> None:
        self.z = [1 << bit for bit in reversed(range(n_qubits))]
        self.x = [Product(mask) for mask in self.z]
        # The stored state lacks a factor of -1 where both masks of a pair are odd.
        self.signs: list[tuple[int, int]] = []

    def cx(self, control: int, target: int) -> None:
        self.x[control] = self.x[control].times(self.x[target])
        self.z[target] ^= self.z[control]

    def cz(self, first: int, second: int) -> None:
        self.x[first] = self.x[first].times(Product(sign=self.z[second]))
        self.x[second] = self.x[second].times(Product(sign=self.z[first]))
        self.signs.append((self.z[first], self.z[second]))

    def swap(self, first: int, second: int) -> None:
        self.x[first], self.x[second] = self.x[second], self.x[first]
        self.z[first], self.z[second] = self.z[second], self.z[first]

    def product(self, pauli: Pauli) -> Product:
        product = Product()
        for qubit, letter in pauli:
            if letter != "Z":
                product = product.times(self.x[qubit])
            if letter != "X":
                product = product.times(Product(0, self.z[qubit], int(letter == "Y")))
        return product
