// A field (see plots/fields.py) sampled over the visible window, so that a map is sharp at any zoom.

function firstAtLeast(sorted, value) {
  let low = 0, high = sorted.length;
  while (low < high) {
    const middle = (low + high) >> 1;
    if (sorted[middle] < value) low = middle + 1; else high = middle;
  }
  return low;
}

// Cell edges along an axis, and the cell centres as rising values of the minimised objective.
function cellsAlong(axis, cells, sign) {
  const [low, high] = axis.range;
  const at = (i) => {
    const position = low + ((high - low) * i) / cells;
    return axis.type === "log" ? 10 ** position : position;
  };
  const centres = Float64Array.from({ length: cells }, (_, i) => sign * at(i + 0.5));
  return { edges: Array.from({ length: cells + 1 }, (_, i) => at(i)), centres: sign < 0 ? centres.reverse() : centres };
}

function sampleField(field, xaxis, yaxis, width, height) {
  const xs = cellsAlong(xaxis, width, field.signs[0]), ys = cellsAlong(yaxis, height, field.signs[1]);
  // First the weight that starts to count in each cell; summed up the columns below.
  const rows = Array.from({ length: height + 1 }, () => new Float64Array(width));
  for (const { x, y, run, weights } of field.groups) {
    const lowest = new Int32Array(weights.length).fill(height);
    let next = 0; // The points come sorted by x.
    for (let column = 0; column < width; column++) {
      for (; next < x.length && x[next] <= xs.centres[column]; next++) {
        lowest[run[next]] = Math.min(lowest[run[next]], firstAtLeast(ys.centres, y[next]));
      }
      for (let r = 0; r < weights.length; r++) rows[lowest[r]][column] += weights[r];
    }
  }
  rows.pop();
  for (let row = 1; row < height; row++) {
    for (let column = 0; column < width; column++) rows[row][column] += rows[row - 1][column];
  }
  for (const row of rows) {
    for (let column = 0; column < width; column++) row[column] /= field.scale;
    if (field.variance) row.forEach((share, column) => (row[column] = share * (1 - share)));
    if (field.signs[0] < 0) row.reverse();
  }
  return { x: xs.edges, y: ys.edges, z: field.signs[1] < 0 ? rows.reverse() : rows };
}
