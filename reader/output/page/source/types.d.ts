// What the page is given. Names in snake_case are written by ../*.cc, or are those of the verbs' JSON.

// The page's own types that many of its modules use.
type App = import("./app.js").App;
type View = import("./app.js").View;
type Child = import("./base/dom.js").Child;
type Ruler = import("./charts/axis.js").Ruler;
type Tick = import("./charts/axis.js").Tick;
type Box = import("./charts/surface.js").Box;
type Pen = import("./charts/surface.js").Pen;
type Columns = import("./data/columns.js").Columns;
type Detail = import("./data/detail.js").Detail;
type Layout = import("./data/layout.js").Layout;

type Known = number | null;
type Severity = "info" | "warning" | "critical";
type Basis = "blocks" | "counters" | "driver" | "samples";

interface Frame {
  file: string;
  line: Known;
  function: string | null;
  role?: "autograd_node" | "forward" | "backward_call";
  module?: string;
  address?: number;
  /** These three are only in a detail's frames. */
  is_users?: boolean;
  is_near?: boolean;
  source?: SourceLine;
}

interface SourceLine {
  text: string;
  changed: boolean;
}

interface Mark {
  seconds: number;
  steps_completed: number;
}

interface Coverage {
  exact: boolean | null;
  lost_events: number;
  caveats: { kind: string; text: string }[];
}

/** What a legend shows: a name, and the --INK of the style sheet. */
interface Inked {
  name: string;
  ink: string;
}

interface AccountLine extends Inked {
  remark: string;
  bytes: Known;
  sampled: boolean;
}

interface Account {
  total_bytes: Known;
  not_resident_bytes: number;
  asleep_bytes: Known;
  not_measured: string | null;
}

interface Holder {
  bytes: number;
  count: number;
  site: Frame | null;
}

/** Logits and the like, and what the largest lines hold through a library. */
interface Breakdown {
  parts?: { kind: string; name: string; bytes: number; site: Frame | null }[] | null;
  inside?: Inside[] | null;
}

interface Inside {
  site: Frame | null;
  bytes: number;
  lines: { frame: Frame | null; bytes: number; summary: string }[];
  module_tree: { path: string; depth: number; bytes: number }[];
}

interface ExplainedDevice {
  index: number;
  name?: string | null;
  total_bytes?: Known;
  basis?: Basis;
  peak_allocated_bytes: Known;
  peak_reserved_bytes: Known;
  peak_driver_bytes?: Known;
  peak_sampled_bytes?: Known;
  peak?: Mark & Breakdown & { holders: Holder[] | null; account: Account };
}

interface ExplainedOom extends Mark, Breakdown {
  phase?: string | null;
  number?: number;
  device: Known;
  caught: boolean | null;
  variables?: Variable[] | null;
  requested_bytes: Known;
  device_free_bytes?: Known;
  largest_hole_bytes?: Known;
  site: Frame | null;
  holders?: Holder[] | null;
  account?: Account | null;
}

interface ExplainedProcess extends Coverage {
  rank: Known;
  pid: Known;
  host: string | null;
  ending: string;
  events: number;
  steps: Known;
  devices: ExplainedDevice[];
  ooms: ExplainedOom[];
}

interface Variable {
  title: string;
  summary: string;
  bytes: number;
  count: number;
  shape: string | null;
  dtype: string | null;
}

interface Finding {
  held_by?: Variable | null;
  kind: string;
  severity: Severity;
  rank: Known;
  bytes: Known;
  site?: Frame | null;
  summary: string;
  advice?: string;
}

interface Explanation {
  job: { id: string };
  verdict: {
    cause: string;
    held_by?: Variable | null;
    summary: string;
    site: Frame | null;
    library_frame: Frame | null;
    detail: string | null;
    advice: string | null;
    command: string | null;
  };
  findings: Finding[];
  advice: (Finding & { recommended: boolean })[];
  score: { points: Known; ceiling_reason: string | null };
  processes: ExplainedProcess[];
}

interface RankRow extends ExplainedProcess {
  attempt: number;
  fate: string;
  peak_bytes: Known;
  outside_bytes: Known;
  start_seconds: number;
  end_seconds: number;
  last_collective: { function: string; number: number; returned: boolean } | null;
}

/** In the order of the explanation's processes and of the ranks'. */
interface Process {
  key: string;
  name: string;
  description: string;
  devices: number[];
  has_detail: boolean;
}

interface Job {
  version: string;
  revision: number;
  running: boolean;
  severity: Severity;
  /** What the verdict is about: an index into `processes`, one of its devices and an OOM's number. */
  subject: { process: number; device: Known; oom: Known; account: AccountLine[] };
  processes: Process[];
  explanation: Explanation;
  /** By "file:line". */
  sources: Record<string, SourceLine>;
  ranks: { job: { attempts: number; summary: string }; processes: RankRow[] };
  rank_notes: string[];
  first_failure: { process: number; seconds: number } | null;
  has_baseline: boolean;
}

/** The highest figure in each of equal spans of time. */
interface Curve {
  start_ns: number;
  end_ns: number;
  span_ns: number;
  bytes: Known[];
  steps: number[];
}

interface Change {
  a_bytes: number;
  b_bytes: number;
  change_bytes: number;
}

interface Comparison extends Change {
  a: { job: string; rank: Known; device: number; moment: string; exact: boolean };
  b: Comparison["a"];
  measure: string;
  sites: (Change & { site: Frame | null; a_site: Frame | null; b_site: Frame | null })[] | null;
  other_sites: Change | null;
  library_lines: Comparison["sites"];
  module_parts: (Change & { name: string })[] | null;
  parts: (Change & { name: string })[] | null;
  categories: (Change & { kind: string; name: string })[] | null;
  libraries: (Change & { kind: string; name: string })[] | null;
  notes: string[];
  curves: [Curve, Curve];
}

interface Rate {
  bytes_per_step: Known;
  bytes_per_iteration: Known;
  bytes_per_hour: Known;
}

interface Leak extends Rate {
  held_by: Variable | null;
  slight: boolean;
  site: Frame | null;
  bytes: number;
  blocks: Known;
  advice: string;
  stack: Frame[];
  levels: (Mark & { bytes: number })[];
}

interface Leaks {
  status: "leak" | "none" | "not_measured";
  steps: Known;
  as_of_oom: Known;
  not_measured: string[];
  devices: (Rate & {
    index: Known;
    bytes: number;
    forecast: { full_at_step: Known; seconds_after_end: Known; room_bytes: number } | null;
    leaks: Leak[];
  })[];
}

interface Stretch {
  seconds: number;
  peak_bytes: number;
  growth_bytes: number;
}

/** One step, or the sums of several. */
interface StepRun extends Stretch {
  first_step: number;
  last_step: number;
  complete: boolean;
  end_ns: number;
  end_bytes: number;
  phases: Record<string, Stretch>;
  named_phases: Record<string, Stretch>;
}

interface Steps {
  found_from_pattern: boolean;
  typical: StepRun | null;
  runs: StepRun[];
}

interface Scenario {
  conf: string;
  fits: boolean;
  peak_reserved_bytes: number;
  retries: number;
  spare_bytes: Known;
  failure: { shortfall_bytes: number; failed_in_recording: boolean } | null;
  warnings: string[];
}

interface WhatIf {
  headline: string;
  /** Of the scenarios. */
  names: string[];
  command: string | null;
  answer: {
    applies: boolean;
    reason: string | null;
    scenarios: Scenario[];
    recommended: string | null;
    unchanged: Scenario;
    recording: { requests: number; ooms: number };
    estimated_because: string[];
    notes: string[];
  };
}

/** What many blocks have in common. */
interface Kind {
  /** An index into the stack columns, where 0 is the empty stack. */
  stack: number;
  /** An index into the frames. */
  site: Known;
  category: number;
  phase: number;
  named_phase: string;
  module: string;
  /** Such as "layers.*.mlp". */
  module_path: string;
  /** An index into the frames: the innermost of an installed package, beneath the site. */
  package_line: Known;
  operator: string;
  stream: string;
  pool: string;
  label?: { name: string; shape: string | null; dtype: string | null };
}

interface Landmark {
  /** "peak" or "oom:N", as in --at. */
  name: string;
  title: string;
  time_ns: number;
  requested_bytes?: Known;
  device_free_bytes?: Known;
  /** The pool and stream, if it was the allocator that failed. */
  arena?: string;
}

interface BandHead extends Inked {
  /** A category's key, "live", "waiting", "free_cache", or what else holds memory. */
  key: string;
  /** Whether it is part of the allocator's live blocks, of the rest of its memory, or neither. */
  part: "live" | "waiting" | "cache" | "outside";
  sampled: boolean;
}

/** One device of one process, within a window. Times count from its first event. */
interface DetailHead {
  device_name: string;
  capacity_bytes: Known;
  /** Of the axis. */
  top_bytes: number;
  basis: Basis;
  has_history: boolean;
  has_times: boolean;
  starts_late: boolean;
  /** Before this, a checkpoint or a trace's beginning stands in for the events. */
  full_detail_ns: number;
  last_ns: number;
  /** From here on, a program that exited did nothing but free its memory. */
  teardown_ns: Known;
  from_ns: number;
  to_ns: number;
  landmarks: Landmark[];
  exact: [number, number][];
  blocks_left_out: number;
  categories: BandHead[];
  waiting: BandHead;
  free_cache: BandHead;
  phases: (Inked & { key: string })[];
  kinds: Kind[];
  frames: Frame[];
  arenas: { arena: string; expandable: boolean }[];
  named_phases: Inked[];
  user_marks: { time_ns: number; text: string }[];
  bands: { category: BandHead[]; owner: BandHead[] };
}
