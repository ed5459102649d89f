// Plots one field of the history's samples, with a mark where each epoch began.
import {byId, clock, short, svg} from './dom.js';

const MARGIN = {left: 38, top: 14, bottom: 20};
const LEAST_WINDOW_MS = 30_000;

export function drawChart(field, history, now) {
  const chart = byId(field);
  const {width, height} = chart.getBoundingClientRect();
  const {samples} = history;
  const start = Math.min(samples[0]?.at ?? now, now - LEAST_WINDOW_MS);
  const top = roundUp(Math.max(1, ...samples.map(sample => sample[field])));
  const floor = height - MARGIN.bottom;
  const x = at => MARGIN.left + (width - MARGIN.left) * (at - start) / (now - start);
  const y = value => floor - (floor - MARGIN.top) * value / top;
  const label = (text, x, y, anchor, classes = '') => svg('text', {x, y, 'text-anchor': anchor, class: classes}, text);

  const parts = [0, top / 2, top].flatMap(value => [
    svg('line', {class: 'grid', x1: MARGIN.left, x2: width, y1: y(value), y2: y(value)}),
    label(short(value), MARGIN.left - 6, y(value) + 4, 'end'),
  ]);
  parts.push(label(clock(start), MARGIN.left, height - 3, 'start'), label('now', width, height - 3, 'end'));
  if (samples.length) {
    const line = 'M' + samples.map(sample => `${x(sample.at)} ${y(sample[field])}`).join('L');
    parts.push(svg('path', {class: 'area', d: `${line}V${floor}H${x(samples[0].at)}Z`}), svg('path', {class: 'series', d: line}));
  }
  const epochs = history.epochs.filter(({at}) => at >= start);
  parts.push(...epochs.map(({at}) => svg('line', {class: 'epoch', x1: x(at), x2: x(at), y1: 0, y2: floor})));
  parts.push(...epochs.slice(-1).map(({at, epoch}) => label(`epoch ${epoch}`, x(at) - 5, 9, 'end', 'epoch')));
  chart.replaceChildren(...parts);
}

function roundUp(value) {
  const power = 10 ** Math.floor(Math.log10(value));
  return power * [1, 2, 4, 6, 8, 10].find(step => step * power >= value);
}
