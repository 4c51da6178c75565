//! One row of the race: our indexes and their rivals on the same queries.

use std::collections::HashMap;
use std::rc::Rc;

use anyhow::{Context, Result};

use crate::Settings;
use crate::data::Files;
use crate::markdown::{self, number, ratio};
use crate::peers::{Peers, is_peer};
use crate::protocol::{Ask, Job, Timing, Trial, best_of, time_prefix, timed};
use crate::rows::{Race, Row};
use crate::truth::{Score, Truth, ids};
use crate::workload::builder;
use crate::workload::{Hits, Index, Question, Workload};

/// A workload, and the indexes built on it so far, each with its build time.
struct Arena {
    race: &'static str,
    workload: Workload,
    built: HashMap<String, (Rc<Index>, f64)>,
}

/// One contender's result.
struct Entry {
    name: String,
    /// Ours have one.
    index: Option<Rc<Index>>,
    build_seconds: f64,
    bytes: Option<usize>,
    timing: Timing,
    distances: Option<f64>,
    score: Score,
}

impl Timing {
    pub fn micros(self) -> f64 {
        self.seconds * 1e6 / self.queries as f64
    }
}

/// Times an index, and then checks its answers. Gives them, and the distances per query.
pub fn measure(
    index: &Index,
    question: Question,
    truth: &Truth,
    seconds: f64,
) -> Result<(Timing, Vec<Hits>, f64)> {
    let timing = time_prefix(truth.queries, seconds, |count| index.pass(question, count));
    let (mut answers, mut distances) = (Vec::new(), 0);
    let checked = timing.queries.min(truth.hits.len());
    for query in 0..checked {
        let (hits, stats) = index.answer(question, query)?;
        answers.push(hits);
        distances += stats.distances();
    }
    if index.built.is_exact() && question.epsilon == 0.0 {
        truth.demand(&answers)?;
        if question.batch > 1 {
            truth.demand(&index.batch(question, checked)?)?;
        }
    }
    Ok((timing, answers, distances as f64 / checked as f64))
}

struct Contest<'a> {
    row: &'a Row,
    arena: &'a mut Arena,
    truth: Truth,
    seconds: f64,
}

impl Contest<'_> {
    fn ours(&mut self, name: &str) -> Result<Entry> {
        let Arena { workload, built, .. } = &mut *self.arena;
        if !built.contains_key(name) {
            let (index, seconds) = timed(|| workload.build(&builder(name)?));
            built.insert(name.into(), (index?.into(), seconds));
        }
        let (index, build_seconds) = built[name].clone();
        let (timing, answers, distances) = if self.row.ask.is_join() {
            let (answers, seconds) = timed(|| index.join(self.row.ask, self.truth.hits.len()));
            let answers = answers?;
            if let Ask::Pairs(_) = self.row.ask {
                self.truth.demand(&answers)?;
            }
            let mut seconds = build_seconds + seconds;
            if seconds < self.seconds {
                let settings = builder(name)?;
                let run_job =
                    || drop(workload.build(&settings).map(|index| index.join(self.row.ask, 0)));
                seconds = seconds.min(best_of(self.seconds, run_job));
            }
            (Timing { queries: workload.items(), seconds }, answers, None)
        } else {
            let (timing, answers, distances) =
                measure(&index, self.row.question(), &self.truth, self.seconds)?;
            (timing, answers, Some(distances))
        };
        let score = self.truth.score(workload, answers.iter().map(ids).enumerate());
        let (name, bytes) = (name.into(), Some(index.built.bytes()));
        Ok(Entry { name, index: Some(index), build_seconds, bytes, timing, distances, score })
    }

    /// The peer's fastest setting that reaches the recall, or else its most accurate.
    fn peer(&self, name: &str, recall: f64, peers: &Peers) -> Result<Entry> {
        let (workload, folder) = (&self.arena.workload, tempfile::tempdir()?);
        let [items, queries] = ["items", "queries"].map(|file| folder.path().join(file));
        let (format, width) = workload.export(&items, &queries)?;
        let (peer, metric) = (name.into(), workload.space.metric().into());
        let (ask, checked, seconds) = (self.row.ask, self.truth.hits.len(), self.seconds);
        let job = Job { peer, metric, ask, format, width, items, queries, checked, seconds };
        let mut entries = Vec::new();
        peers.run(&job, |Trial { setting, build_seconds, bytes, mut timing, answers }| {
            if ask.is_join() {
                timing.seconds += build_seconds;
            }
            let score = self.truth.score(workload, answers.into_iter().enumerate());
            let (name, index, distances) = (format!("{name} ({setting})"), None, None);
            entries.push(Entry { name, index, build_seconds, bytes, timing, distances, score });
            score.recall() >= recall
        })?;
        let rank = |entry: &Entry| (-entry.score.recall().min(recall), entry.timing.micros());
        let best =
            entries.into_iter().min_by(|a, b| rank(a).partial_cmp(&rank(b)).expect("no NaN"));
        best.context("it tried no setting")
    }

    /// How many times faster `ours` is than `other`, on the queries that both answered.
    fn lead(&self, ours: &Entry, other: &Entry) -> f64 {
        let shared = ours.timing.queries.min(other.timing.queries);
        let micros = |entry: &Entry| match &entry.index {
            Some(index) if entry.timing.queries > shared => {
                // The other queries come in between, or the prefix would stay in the cache.
                let (question, mut seconds) = (self.row.question(), f64::INFINITY);
                best_of(self.seconds / 4.0, || {
                    index.pass(question, entry.timing.queries);
                    seconds = seconds.min(timed(|| index.pass(question, shared)).1);
                });
                Timing { queries: shared, seconds }.micros()
            }
            _ => entry.timing.micros(),
        };
        micros(other) / micros(ours)
    }

    fn print(&self, entry: &Entry, lead: Option<f64>) {
        let items = self.arena.workload.items() as f64;
        let strays = Some(entry.score.strays).filter(|&strays| strays > 0);
        let strays = strays.map_or(String::new(), |strays| format!(", and {strays} wrong hits"));
        markdown::row(&[
            &entry.name,
            &number(entry.build_seconds),
            &entry.bytes.map_or(String::new(), |bytes| number(bytes as f64 / items)),
            &entry.timing.queries.to_string(),
            &entry.distances.map_or(String::new(), number),
            &format!("{:.4}{strays}", entry.score.recall()),
            &number(entry.timing.micros()),
            &lead.map_or(String::new(), ratio),
        ]);
    }
}

/// Runs rows one after another, and remembers how each came out.
pub struct Meet<'a> {
    settings: &'a Settings,
    files: &'a Files,
    peers: Peers,
    arena: Option<Arena>,
    summary: Vec<[String; 8]>,
}

impl<'a> Meet<'a> {
    pub fn new(settings: &'a Settings, files: &'a Files) -> Self {
        let peers = Peers::new(settings.peers.clone());
        Self { settings, files, peers, arena: None, summary: Vec::new() }
    }

    pub fn run(&mut self, race: &Race, row: &Row) -> Result<()> {
        let arena = match self.arena.take().filter(|arena| arena.race == race.name) {
            Some(arena) => arena,
            None => {
                Arena { race: race.name, workload: (race.load)(self.files)?, built: HashMap::new() }
            }
        };
        let arena = self.arena.insert(arena);
        self.summary.extend(contest(&row.name(race), row, arena, self.settings, &self.peers)?);
        Ok(())
    }

    pub fn summarise(&self) {
        if !self.summary.is_empty() {
            markdown::table(
                "Summary",
                &["Row", "Ours", "µs", "Fastest rival", "µs", "Our lead", "Goal", "Met"],
            );
        }
        self.summary.iter().for_each(|line| markdown::row(&line.each_ref().map(String::as_str)));
    }
}

/// Prints the row's table, and gives its line of the summary if it has rivals.
fn contest(
    name: &str,
    row: &Row,
    arena: &mut Arena,
    settings: &Settings,
    peers: &Peers,
) -> Result<Option<[String; 8]>> {
    let truth = Truth::new(&arena.workload, row.ask.into(), settings.seconds * row.patience)?;
    let title = format!(
        "{name}: {} items, {}, the first {} answers checked",
        arena.workload.items(),
        arena.workload.space.metric(),
        truth.hits.len()
    );
    let columns = [
        "Index",
        "Build, s",
        "Bytes/item",
        "Queries",
        "Distances",
        "Recall",
        "µs/query",
        "Our lead",
    ];
    markdown::table(&title, &columns);

    let mut contest = Contest { row, arena, truth, seconds: settings.seconds };
    let mut ours = Vec::new();
    for name in settings.indexes(row.ours) {
        let entry = contest.ours(name).with_context(|| name.to_owned())?;
        contest.print(&entry, None);
        ours.push(entry);
    }
    let best = ours.iter().min_by(|a, b| a.timing.micros().total_cmp(&b.timing.micros()));
    let best = best.context("the row has no index of ours")?;

    let recall = if row.matches_recall { best.score.recall() } else { row.recall };
    let mut rivals = Vec::new();
    for (names, counts) in [(row.rivals, true), (row.beside, false)] {
        for name in names.split_whitespace().filter(|name| !(settings.ours && is_peer(name))) {
            let entry =
                if is_peer(name) { contest.peer(name, recall, peers) } else { contest.ours(name) };
            let entry = entry.with_context(|| name.to_owned())?;
            let lead = contest.lead(best, &entry);
            contest.print(&entry, Some(lead));
            rivals.extend(counts.then_some((lead, entry)));
        }
    }
    let partial = settings.ours && row.rivals.split_whitespace().any(is_peer);
    let fastest = rivals.into_iter().min_by(|a, b| a.0.total_cmp(&b.0)).filter(|_| !partial);
    Ok(fastest.map(|(lead, rival)| {
        // An approximate index promises its recall to within 0.02.
        let met = lead >= row.goal && best.score.recall() >= row.recall - 0.02;
        let (ours, theirs) = (number(best.timing.micros()), number(rival.timing.micros()));
        let (goal, met) = (ratio(row.goal), markdown::verdict(met).into());
        [name.into(), best.name.clone(), ours, rival.name, theirs, ratio(lead), goal, met]
    }))
}
