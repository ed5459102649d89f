// The headline figures and the lists.
import {bar, clock, fill, html, note, row, short, span, whole} from './dom.js';
import {eventsOf, lagOf} from './history.js';

// These match the alert rules.
const HIGH_LAG_SECONDS = 300;
const LOW_HEADROOM_SECONDS = 6 * 3600;
const MOST_COPIES = 50;

export function drawPanels(report, history) {
  fill('figures', figures(report, history));
  list('copies', copies(report), 'No table is being copied.');
  list('checkpoints', checkpoints(report, history), 'None yet.');
  list('incidents', incidents(report), 'None.');
  list('timeline', history.timeline.map(({at, tone, text}) => [row(html('span', `pill ${tone}`, clock(at)), text)]),
    'No node, leader or source has changed.');
}

function list(id, items, ifEmpty) {
  fill(id, items.length ? items.map(item => html('li', '', ...item)) : [html('li', 'empty', ifEmpty)]);
}

function figure(title, value, detail, tone = '') {
  return html('div', '', html('dt', '', title), html('dd', tone, html('b', '', value), note(detail)));
}

function figures(report, history) {
  const lag = lagOf(report);
  const lost = report.sources.filter(source => !source.connected).length;
  const headroom = Math.min(...report.sources.map(source => source.headroom_seconds ?? Infinity));
  const {id, time} = report.checkpoint;
  return [
    figure('Throughput', history.rate === null ? '–' : `${short(Math.round(history.rate))}/s`, `${whole(eventsOf(report))} events under this leader`),
    lost ? figure('Lag', 'unknown', `${lost} of ${report.sources.length} sources not connected`, 'bad')
      : figure('Lag', span(lag), lag ? 'behind the last commit' : 'caught up', lag > HIGH_LAG_SECONDS ? 'warn' : ''),
    figure('Checkpoint', id ? whole(id) : '–', time ? `${span((Date.parse(report.time) - Date.parse(time)) / 1000)} ago` : 'none yet'),
    headroom === Infinity ? figure('Binlog headroom', '–', 'no expiry is known')
      : figure('Binlog headroom', span(headroom), 'until it may be purged', headroom < LOW_HEADROOM_SECONDS ? 'bad' : ''),
  ];
}

function copies(report) {
  const all = report.sources.flatMap(source => (source.copies ?? []).map(copy => ({...copy, source: source.name})));
  const items = all.slice(0, MOST_COPIES).map(({source, table, rows, rows_estimated: estimate}) => [
    row(html('b', '', table), note(source), note(rows || estimate ? `${whole(rows)} of about ${whole(Math.max(rows, estimate))} rows` : 'waiting', 'end')),
    bar(rows / estimate),
  ]);
  return all.length > MOST_COPIES ? [...items, [note(`and ${whole(all.length - MOST_COPIES)} more tables`)]] : items;
}

function checkpoints(report, history) {
  const items = history.checkpoints.slice(0, 4).map(({id, time, marker, late, align_seconds: waited}) => [
    row(html('b', '', whole(id)), marker && `marker ${marker}`, note(late && `waited ${span(waited)} for ${late.join(', ')}`), note(time && clock(time), 'end')),
  ]);
  const {aborted} = report.checkpoint;
  if (!aborted) return items;
  const why = `${(aborted.late ?? []).join(', ')} did not reach it in ${span(aborted.align_seconds)}`;
  return [...items, [row(html('span', 'pill warn', 'aborted'), `marker ${aborted.marker}`, note(why))]];
}

function incidents(report) {
  const ofKind = (kind, items) => (items ?? []).map(item => ({...item, kind}));
  const all = [...ofKind('gap', report.gaps), ...ofKind('reject', report.rejects)].sort((a, b) => Date.parse(b.time) - Date.parse(a.time));
  const items = all.map(({kind, time, source, tables, place, cause, action}) => [
    row(html('span', 'pill bad', kind), html('b', '', tables?.join(', ') || 'all tables'), note(new Date(time).toLocaleString('en-GB'), 'end')),
    html('p', '', cause),
    note(`${source} at ${place}, action: ${action}`),
  ]);
  const earlier = report.gaps_total + report.rejects_total - all.length;
  return earlier > 0 ? [...items, [note(`and ${whole(earlier)} earlier`)]] : items;
}
