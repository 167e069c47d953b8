"""Compiled loops of the `patch` denoiser.

Planes are flat. A patch is read as runs of `RUN` adjacent samples, at offsets `runs` from its corner,
into one row of `WIDTH` or `NARROW` floats; a smaller patch leaves the rest of the row at zero. A plane's `variance`
has one value per sample, or just one. Both filters add up the noise that they remove, and its weights.
"""

import numpy as np

from rgcv_framework.contracts.arrays import Array

from .geometry import RUN, SEGMENT, WIDTH
from .lanes import below, full, inner, kernel, load, lowest_bit, mirrored, store

#: Patches filtered together.
GROUP = 64
NARROW, HALF, DOUBLE_WIDTH = 16, WIDTH // 2, 2 * WIDTH
ZERO, ONE = np.float32(0), np.float32(1)
#: The distance to a candidate outside the image.
FAR = np.float32(1e35)
#: Added to a covariance's diagonal, as a share of its trace, to keep it definite in float32.
RIDGE = np.float32(1e-6)
#: Jacobi's method converges quadratically, and a rough rotation is still a rotation.
JACOBI_SWEEPS = 4
CACHE_LINE = 64


@inner
def _rows(count: int, width: int) -> Array:
    """Zeroed rows that start on a cache line, where vector loads are faster."""
    memory = np.zeros(count * width + WIDTH, np.float32)
    start = -np.int64(memory.ctypes.data) % CACHE_LINE // memory.itemsize
    return memory[start : start + count * width].reshape(count, width)


@inner
def _read(rows: Array, plane: Array, corners: Array, runs: Array, inset: int | np.int64) -> None:
    for k in range(len(corners)):
        corner = corners[k]
        for r in range(len(runs)):
            store(rows, k * rows.shape[1] + inset + r * RUN, load(plane, corner + runs[r], RUN))


@inner
def _add(plane: Array, rows: Array, corners: Array, runs: Array, inset: int | np.int64) -> None:
    for k in range(len(corners)):
        corner = corners[k]
        for r in range(len(runs)):
            at = corner + runs[r]
            store(plane, at, load(plane, at, RUN) + load(rows, k * rows.shape[1] + inset + r * RUN, RUN))


@inner
def _multiply(product: Array, left: Array, right: Array) -> None:
    """The matrix product, two rows at a time so that the multipliers never wait."""
    for i in range(0, len(left), 2):
        upper = lower = full(0, WIDTH)
        for k in range(len(right)):
            row = load(right, k * WIDTH, WIDTH)
            upper = upper + left[i, k] * row
            lower = lower + left[i + 1, k] * row
        store(product, i * WIDTH, upper)
        store(product, (i + 1) * WIDTH, lower)


@inner
def _multiply_narrow(product: Array, left: Array, right: Array) -> None:
    """Its first `NARROW` columns, four rows at a time."""
    for i in range(0, len(left), 4):
        first = second = third = fourth = full(0, NARROW)
        for k in range(len(right)):
            row = load(right, k * right.shape[1], NARROW)
            first, second = first + left[i, k] * row, second + left[i + 1, k] * row
            third, fourth = third + left[i + 2, k] * row, fourth + left[i + 3, k] * row
        store(product, i * product.shape[1], first)
        store(product, (i + 1) * product.shape[1], second)
        store(product, (i + 2) * product.shape[1], third)
        store(product, (i + 3) * product.shape[1], fourth)


@inner
def _multiply_halves(product: Array, left: Array, right: Array) -> None:
    """Each half of each row, times the square in that half of `right`."""
    for i in range(0, len(left), 2):
        first = second = third = fourth = full(0, HALF)
        for k in range(HALF):
            even, odd = load(right, k * WIDTH, HALF), load(right, k * WIDTH + HALF, HALF)
            first, second = first + left[i, k] * even, second + left[i, HALF + k] * odd
            third, fourth = third + left[i + 1, k] * even, fourth + left[i + 1, HALF + k] * odd
        store(product, i * WIDTH, first)
        store(product, i * WIDTH + HALF, second)
        store(product, (i + 1) * WIDTH, third)
        store(product, (i + 1) * WIDTH + HALF, fourth)


@inner
def _transform(coefficients: Array, rows: Array, forward: Array) -> None:
    """Every cosine is even or odd about the block's centre, so folding the rows there halves the work."""
    for start in range(0, rows.size, WIDTH):
        near, far = load(rows, start, HALF), mirrored(load(rows, start + HALF, HALF))
        store(rows, start, near + far)
        store(rows, start + HALF, near - far)
    _multiply_halves(coefficients, rows, forward)


@inner
def _sum(row: Array) -> np.float32:
    store(row, 0, load(row, 0, 16) + load(row, 16, 16) + load(row, 32, 16) + load(row, 48, 16))
    store(row, 0, load(row, 0, 4) + load(row, 4, 4) + load(row, 8, 4) + load(row, 12, 4))
    return np.float32(row[0] + row[1] + row[2] + row[3])


@inner
def _mean_variance(variance: Array, corner: int, runs: Array) -> np.float32:
    if variance.size == 1:
        return np.float32(variance[0])
    total = ZERO
    for run in runs:
        total += variance[corner + run + 1] + variance[corner + run + 2]
    return np.float32(total / (2 * len(runs)))


@kernel
def shrink_blocks(
    total: Array,
    mass: Array,
    noisy: Array,
    pilot: Array,
    variance: Array,
    corners: Array,
    runs: Array,
    taper: Array,
    basis: Array,
    spectrum: Array,
) -> None:
    """Shrink each block's coefficients: by Wiener's rule given a pilot, by a smooth threshold given none.

    `spectrum` times the block's variance is the power at which a coefficient is halved.
    A block lies in the middle of its row. `basis` has the even cosines in its upper half, and the odd ones below.
    """
    forward, backward = _rows(HALF, WIDTH), _rows(HALF, WIDTH)
    inset = HALF - len(runs) * RUN // 2
    for i in range(WIDTH):
        for j in range(HALF):
            forward[j, i] = backward[i % HALF, i - i % HALF + j] = basis[i, j]
    rows, own, guide = _rows(GROUP, WIDTH), _rows(GROUP, WIDTH), _rows(GROUP, WIDTH)
    scratch = np.zeros(WIDTH, np.float32)
    # The block's mean is never shrunk, so the fit follows any offset.
    details = np.ones(WIDTH, np.float32)
    details[0] = 0
    for start in range(0, len(corners), GROUP):
        batch = corners[start : start + GROUP]
        _read(rows, noisy, batch, runs, inset)
        _transform(own, rows, forward)
        if pilot.size:
            _read(rows, pilot, batch, runs, inset)
            _transform(guide, rows, forward)
        for k in range(len(batch)):
            noise = load(spectrum, 0, WIDTH) * _mean_variance(variance, batch[k], runs)
            coefficients = load(own, k * WIDTH, WIDTH)
            signal = load(guide, k * WIDTH, WIDTH) if pilot.size else coefficients
            loss = noise / (signal * signal + noise)
            if not pilot.size:
                lost, kept = loss * loss, (1 - loss) * (1 - loss)
                loss = lost * lost / (lost * lost + kept * kept)
            loss = loss * load(details, 0, WIDTH)
            store(scratch, 0, (1 - loss) * (1 - loss) * noise)
            weight = spectrum[0] / _sum(scratch)  # Blocks that keep less noise count for more.
            store(own, k * WIDTH, coefficients * loss * weight)
            store(guide, k * WIDTH, load(taper, 0, WIDTH) * weight)
        _multiply_halves(rows, own, backward)
        for k in range(len(batch)):
            even, odd = load(rows, k * WIDTH, HALF), load(rows, k * WIDTH + HALF, HALF)
            store(rows, k * WIDTH, (even + odd) * load(taper, 0, HALF))
            store(rows, k * WIDTH + HALF, mirrored(even - odd) * load(taper, HALF, HALF))
        _add(total, rows, batch, runs, inset)
        _add(mass, guide, batch, runs, inset)


@inner
def _add_distances(distances: Array, guide: Array, corner: int, segments: Array, runs: Array) -> None:
    """Squared distances from one patch to the `SEGMENT` patches that start at each of `segments`."""
    last = len(segments) - 1
    for s in range(0, len(segments), 4):
        a, b, c, d = (
            segments[s],
            segments[min(s + 1, last)],
            segments[min(s + 2, last)],
            segments[min(s + 3, last)],
        )
        first = second = third = fourth = full(0, SEGMENT)
        for run in runs:
            for j in range(RUN):
                value = guide[np.uint64(corner + run + j)]
                one, two = (
                    load(guide, a + run + j, SEGMENT) - value,
                    load(guide, b + run + j, SEGMENT) - value,
                )
                first, second = first + one * one, second + two * two
                one, two = (
                    load(guide, c + run + j, SEGMENT) - value,
                    load(guide, d + run + j, SEGMENT) - value,
                )
                third, fourth = third + one * one, fourth + two * two
        # `distances` has room for the repeats of the last segment.
        store(distances, s * SEGMENT, load(distances, s * SEGMENT, SEGMENT) + first)
        store(distances, (s + 1) * SEGMENT, load(distances, (s + 1) * SEGMENT, SEGMENT) + second)
        store(distances, (s + 2) * SEGMENT, load(distances, (s + 2) * SEGMENT, SEGMENT) + third)
        store(distances, (s + 3) * SEGMENT, load(distances, (s + 3) * SEGMENT, SEGMENT) + fourth)


@inner
def _first_left_out(distances: Array) -> np.float32:
    """The least distance beyond the `GROUP` nearest, or `FAR`."""
    # Positive floats sort like their bits, so the cut-off is built bit by bit from vectorised counts.
    bits, limit, far = distances.view(np.uint32), np.uint32(0), np.float32(FAR).view(np.uint32)
    for bit in range(30, -1, -1):
        trial, count = np.uint32(limit | (1 << bit)), np.int32(0)
        for i in range(len(bits)):
            count = np.int32(count + np.int32(bits[i] < trial))
        if count <= GROUP and trial <= far:
            limit = trial
        if count == GROUP:
            break
    nearest = far
    for i in range(len(bits)):
        nearest = min(nearest, bits[i] if bits[i] >= limit else far)
    return np.uint32(nearest).view(np.float32)


@inner
def _choose(members: Array, weights: Array, distances: Array, segments: Array, ramp: float) -> int:
    """Take the nearest patches. Weights reach zero at the first one left out, so no swap makes a jump.

    The minima of `2 * GROUP` classes bound the cut-off, and leave a short list at the start of the arrays.
    """
    minima = weights[GROUP:]
    minima[:] = FAR
    for start in range(0, len(distances), len(minima)):
        some = distances[start : start + len(minima)]
        for i in range(len(some)):
            minima[i] = min(minima[i], some[i])
    bound, listed = _first_left_out(minima), 0
    for s in range(len(segments)):
        near = below(load(distances, s * SEGMENT, SEGMENT), bound)
        while near:
            lane = lowest_bit(near)
            members[listed], distances[listed] = segments[s] + lane, distances[s * SEGMENT + lane]
            near, listed = near & (near - 1), listed + 1
    whole = -(-listed // SEGMENT) * SEGMENT
    distances[listed:whole] = FAR
    cutoff, count = min(bound, _first_left_out(distances[:whole])), 0
    for i in range(listed):
        members[count], weights[count] = members[i], min(1, ramp * (1 - distances[i] / cutoff))
        count += distances[i] < cutoff
    weights[count:GROUP] = 0
    return count


@inner
def _centre(rows: Array, shares: Array) -> None:
    width = rows.shape[1]
    for j in range(0, width, NARROW):
        even = odd = full(0, NARROW)
        for k in range(0, GROUP, 2):
            even = even + load(rows, k * width + j, NARROW) * shares[k]
            odd = odd + load(rows, (k + 1) * width + j, NARROW) * shares[k + 1]
        for k in range(GROUP):
            store(rows, k * width + j, load(rows, k * width + j, NARROW) - (even + odd))


@inner
def _weigh(result: Array, rows: Array, weights: Array) -> None:
    width = rows.shape[1]
    for j in range(0, width, NARROW):
        for k in range(GROUP):
            store(result, k * width + j, load(rows, k * width + j, NARROW) * weights[k])


@inner
def _rotate(matrix: Array, a: int, b: int, cosine: float, sine: float) -> None:
    for c in range(len(matrix)):
        p, q = matrix[b, c], matrix[a, c]
        matrix[b, c], matrix[a, c] = cosine * p + sine * q, cosine * q - sine * p


@inner
def _find_axes(axes: Array, scatter: Array, patches: Array, shares: Array, scratch: Array) -> None:
    """The group's principal directions across channels, one a row, by Jacobi's method."""
    for a in range(len(patches)):
        for b in range(a + 1):
            total, width = full(0, NARROW), patches.shape[2]
            for k in range(GROUP):
                row, first, second = full(0, NARROW), (a * GROUP + k) * width, (b * GROUP + k) * width
                for j in range(0, width, NARROW):
                    row = row + load(patches, first + j, NARROW) * load(patches, second + j, NARROW)
                total = total + row * shares[k]
            store(scratch, 0, total)
            scatter[a, b] = scatter[b, a] = scratch[:NARROW].sum()
            axes[a, b] = axes[b, a] = a == b
    for _ in range(JACOBI_SWEEPS):
        for a in range(len(patches)):
            for b in range(a):
                angle = np.arctan2(2 * scatter[a, b], scatter[b, b] - scatter[a, a]) / 2
                cosine, sine = np.cos(angle), np.sin(angle)
                _rotate(axes, a, b, cosine, sine)
                _rotate(scatter, a, b, cosine, sine)
                _rotate(scatter.T, a, b, cosine, sine)


@inner
def _combine(result: Array, stack: Array, factors: Array) -> None:
    """A linear combination of a stack of matrices."""
    for start in range(0, result.size, WIDTH):
        total = full(0, WIDTH)
        for c in range(len(stack)):
            total = total + load(stack, c * stack.shape[1] * stack.shape[2] + start, WIDTH) * factors[c]
        store(result, start, total)


@inner
def _noise_share(share: Array, signal: Array, noise: Array, system: Array, pivots: Array) -> None:
    """(signal + noise)^-1 noise, by elimination. Symmetry gives each multiplier from a finished row."""
    size, ridge = len(share), ZERO
    for i in range(size):
        ridge += RIDGE * signal[i, i]
    for i in range(size):
        store(system, i * DOUBLE_WIDTH, load(signal, i * WIDTH, WIDTH) + load(noise, i * WIDTH, WIDTH))
        store(system, i * DOUBLE_WIDTH + WIDTH, load(noise, i * WIDTH, WIDTH))
        system[i, i] += ridge
    for i in range(size):
        row = load(system, i * DOUBLE_WIDTH, DOUBLE_WIDTH)
        for k in range(i):
            row = row - load(system, k * DOUBLE_WIDTH, DOUBLE_WIDTH) * (system[k, i] * pivots[k])
        store(system, i * DOUBLE_WIDTH, row)
        pivots[i] = ONE / system[i, i]
    for i in range(size - 1, -1, -1):
        right = load(system, i * DOUBLE_WIDTH + WIDTH, WIDTH)
        for k in range(size - 1, i, -1):
            right = right - load(share, k * WIDTH, WIDTH) * system[i, k]
        store(share, i * WIDTH, right * pivots[i])


@kernel
def filter_groups(
    total: Array,
    mass: Array,
    noisy: Array,
    pilot: Array,
    variance: Array,
    searches: Array,
    segments: Array,
    lanes: int,
    penalties: Array,
    ramp: float,
    runs: Array,
    covariance: Array,
) -> None:
    """Wiener-filter each group of similar patches, with the covariance of the pilot's patches.

    Arrays have channels first. A row of `searches` holds a patch's corner, its search window's corner,
    and that window's place in `penalties`. The two rows of `segments` are offsets from those last two,
    and `lanes` patches of each segment lie inside the image. `mass` gets each weight at its patch's corner only.
    """
    channels, size = len(noisy), len(runs) * RUN
    # A literal zero would compile `_read` and `_add` a second time.
    width, no_inset = NARROW if size <= NARROW else WIDTH, np.int64(0)
    models = _rows(channels * GROUP, width).reshape(channels, GROUP, width)
    patches = _rows(channels * GROUP, width).reshape(channels, GROUP, width)
    removed = _rows(channels * GROUP, width).reshape(channels, GROUP, width)
    rows, weighted = _rows(GROUP, width), _rows(GROUP, width)
    signal, noise, share = _rows(size, WIDTH), _rows(size, WIDTH), _rows(size, WIDTH)
    system, scratch = _rows(size, DOUBLE_WIDTH), np.zeros(WIDTH, np.float32)
    starts, candidates = np.zeros(segments.shape[1], np.int64), segments.shape[1] * SEGMENT
    members, distances = np.zeros(candidates, np.int64), _rows(len(starts) + 3, SEGMENT).ravel()
    weights, shares = np.zeros(3 * GROUP, np.float32), np.zeros(GROUP, np.float32)
    levels, factors = np.zeros(channels, np.float32), np.zeros(channels, np.float32)
    axes, scatter = np.ones((channels, channels), np.float32), np.zeros((channels, channels), np.float32)
    for g in range(len(searches)):
        for s in range(len(starts)):
            starts[s] = searches[g, 1] + segments[0, s]
            store(distances, s * SEGMENT, load(penalties, searches[g, 2] + segments[1, s], SEGMENT))
            for lane in range(lanes, SEGMENT):
                distances[s * SEGMENT + lane] = FAR
        for c in range(channels):
            _add_distances(distances, pilot[c], searches[g, 0], starts, runs)
        count = _choose(members, weights, distances[:candidates], starts, ramp)
        group, whole = members[:count], weights[:GROUP].sum()
        for k in range(GROUP):
            shares[k] = weights[k] / whole
        for c in range(channels):
            _read(models[c], pilot[c], group, runs, no_inset)
            _read(patches[c], noisy[c], group, runs, no_inset)
            models[c, count:] = patches[c, count:] = 0
            _centre(models[c], shares)
            _centre(patches[c], shares)
            level, plane = ZERO, variance[c]
            if plane.size > 1:
                for k in range(count):
                    level += shares[k] * _mean_variance(plane, group[k], runs)
            levels[c] = level if plane.size > 1 else plane[0]
        if channels > 1:
            _find_axes(axes, scatter, models, shares, scratch)
        for c in range(channels):
            _combine(rows, models, axes[c])
            _weigh(weighted, rows, shares)
            if width == NARROW:
                _multiply_narrow(signal, weighted.T[:size], rows)
            else:
                _multiply(signal, weighted.T[:size], rows)
            for other in range(channels):
                factors[other] = axes[c, other] * axes[c, other] * levels[other]
            _combine(noise, covariance, factors)
            _noise_share(share, signal, noise, system, scratch)
            _combine(rows, patches, axes[c])
            if width == NARROW:
                _multiply_narrow(removed[c], rows, share)
            else:
                _multiply(removed[c], rows, share)
        for k in range(count):
            mass[group[k]] += weights[k]
        for c in range(channels):
            for other in range(channels):
                factors[other] = axes[other, c]
            _combine(rows, removed, factors)
            _weigh(rows, rows, weights)
            _add(total[c], rows, group, runs, no_inset)
