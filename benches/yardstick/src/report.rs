//! The figures of one run, as a Markdown table and as a plot.

use crate::Result;
use crate::jobs::{FLOOR, OURS};
use crate::samples::Samples;

struct Row {
    case: String,
    ours: f64,
    /// The time and name of the fastest other library.
    peer: (f64, String),
    floor: Option<f64>,
}

impl Row {
    fn ratio(&self) -> f64 {
        self.peer.0 / self.ours
    }

    fn group(&self) -> &str {
        self.case.split('.').next().unwrap_or_default()
    }
}

pub struct Report(Vec<Row>);

impl Report {
    pub fn new(samples: &Samples, peers: &[String], rounds: usize) -> Result<Self> {
        let row = |case: String| {
            let best = |library| samples.times(&case, library).take(rounds).min_by(f64::total_cmp);
            let ran = peers.iter().filter(|peer| samples.cases(Some(peer)).contains(&case));
            let times: Option<Vec<_>> = ran.map(|peer| Some((best(peer)?, peer.clone()))).collect();
            let fastest = times.and_then(|it| it.into_iter().min_by(|a, b| a.0.total_cmp(&b.0)));
            match (best(OURS), fastest, best(FLOOR)) {
                (Some(ours), Some(peer), floor) => Ok(Row { case, ours, peer, floor }),
                _ => {
                    Err(format!("{case} has too few samples at the wanted distance. Run it again"))
                }
            }
        };
        let (rows, gaps): (Vec<_>, Vec<_>) =
            samples.cases(None).into_iter().map(row).partition(|it| it.is_ok());
        gaps.iter().filter_map(|it| it.as_ref().err()).for_each(|gap| eprintln!("{gap}"));
        match rows.is_empty() {
            true => Err("no case ran on both farside and a peer".into()),
            false => Ok(Self(rows.into_iter().flatten().collect())),
        }
    }

    pub fn table(&self) -> String {
        let mut text =
            "| Case | farside, ns | Fastest peer | ns | Ratio | Floor, ns | Times the floor |\n"
                .to_owned();
        text += "|---|--:|---|--:|--:|--:|--:|\n";
        for row @ Row { case, ours, peer: (theirs, peer), floor } in &self.0 {
            let floor =
                floor.map_or(" |".into(), |floor| format!("{floor:.0} | {:.2}", ours / floor));
            text += &format!(
                "| `{case}` | {ours:.0} | {peer} | {theirs:.0} | {:.2} | {floor} |\n",
                row.ratio()
            );
        }
        text += "\n| Cases | Number | Geometric mean | Lowest |\n|---|--:|--:|--:|\n";
        for rows in self.0.chunk_by(|one, next| one.group() == next.group()) {
            let mean =
                (rows.iter().map(|row| row.ratio().ln()).sum::<f64>() / rows.len() as f64).exp();
            let lowest = rows.iter().map(Row::ratio).fold(f64::INFINITY, f64::min);
            text +=
                &format!("| `{}` | {} | {mean:.2} | {lowest:.2} |\n", rows[0].group(), rows.len());
        }
        text
    }

    /// A bar for each ratio, on a logarithmic scale, and a mark where the floor would be.
    pub fn plot(&self) -> String {
        const ROW: usize = 16;
        const TOP: usize = 48;
        let x = |ratio: f64| 340.0 + 100.0 * ratio.clamp(0.5, 12.0).log2();
        let bottom = TOP + ROW * self.0.len();
        let mut svg = format!(
            "<svg xmlns='http://www.w3.org/2000/svg' width='720' height='{}' font-family='sans-serif' font-size='12'>\n\
             <rect width='100%' height='100%' fill='white'/>\n\
             <text x='10' y='18'>The fastest peer's time over farside's. A black mark is the same for the floor.</text>\n",
            bottom + ROW
        );
        for ratio in [0.5, 1.0, 2.0, 4.0, 8.0] {
            let at = x(ratio);
            svg += &format!(
                "<path d='M{at} {TOP}V{bottom}' stroke='#ccc'/><text x='{at}' y='42' text-anchor='middle'>{ratio}</text>\n"
            );
        }
        for (row, y) in self.0.iter().zip((TOP + ROW / 2..).step_by(ROW)) {
            let colour = if row.ratio() < 1.0 { "#d55e00" } else { "#0072b2" };
            svg += &format!(
                "<text x='10' y='{}'>{}</text><path d='M{} {y}H{:.0}' stroke='{colour}' stroke-width='10'/>",
                y + 4,
                row.case,
                x(1.0),
                x(row.ratio())
            );
            let mark = |floor| {
                format!("<path d='M{:.0} {}v12' stroke='black'/>", x(row.peer.0 / floor), y - 6)
            };
            svg += &(row.floor.map(mark).unwrap_or_default() + "\n");
        }
        svg + "</svg>\n"
    }
}
