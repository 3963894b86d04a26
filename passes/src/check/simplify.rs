//! Makes a hit small and round, for people to read.

use super::axes::Rows;
use super::draw::{admit, decimals, shape_of};
use super::padded::Padded;
use super::search::budget;
use super::sighting::{Hit, sightings};
use super::trial::Data;
use actlow_ir::{Graph, Interval};

/// The most values that are each made simpler.
const MOST_VALUES: usize = 12;

/// How far past the first value that faults a round one may lie.
const NEARBY: f64 = 1.02;

/// The same fault, showing at least as well, on simpler data. The user's own values are kept.
pub fn simplify(graph: &Graph, rows: &Rows<'_>, hit: &Hit) -> Hit {
    let stored: usize = hit.data.inputs.iter().map(|input| input.values.len()).sum();
    let budget = budget(graph) / 4 + stored * graph.nodes().len();
    let mut search = Simplifier {
        graph,
        hit: hit.clone(),
        budget,
    };
    search.keep_one_row(rows);
    search.shrink_sizes();
    if !hit.is_given {
        search.flatten_blocks();
        search.round_values();
        search.shrink_sizes();
    }
    search.hit
}

/// An input's number, and an element's place in its block.
type Place = (usize, usize);

struct Simplifier<'g> {
    graph: &'g Graph,
    hit: Hit,
    budget: usize,
}

impl Simplifier<'_> {
    /// The hit on other data, if the op still faults there.
    fn replay(&mut self, data: Data) -> Option<Hit> {
        let trial = self.hit.runner.run(&data, &mut self.budget)?;
        let sighting = sightings(self.graph, &trial).remove(&self.hit.node)?;
        Some(Hit {
            sighting,
            data,
            runner: self.hit.runner.clone(),
            ..self.hit
        })
    }

    /// Takes `data` in place of the hit's, if the fault shows there as well.
    fn adopt(&mut self, data: Data) -> bool {
        let showing = self.hit.sighting.showing;
        let hit = self
            .replay(data)
            .filter(|hit| hit.sighting.showing <= showing);
        hit.map(|hit| self.hit = hit).is_some()
    }

    fn keep_one_row(&mut self, rows: &Rows<'_>) {
        let output = self.graph.outputs()[self.hit.sighting.output].node;
        let mut data = self.hit.data.clone();
        for (own_axis, &at) in self.hit.sighting.index.iter().enumerate() {
            let Some(counted) = rows.counted_by(0, output, own_axis) else {
                continue;
            };
            for (input, tensor) in self.graph.inputs().iter().zip(&mut data.inputs) {
                for axis in 0..input.ty.rank() {
                    if rows.counted_by(0, input.node, axis) == Some(counted) {
                        *tensor = tensor.repeating(axis, at);
                    }
                }
            }
        }
        self.adopt(data);
    }

    fn shrink_sizes(&mut self) {
        for (name, range) in self.graph.dims() {
            let mut least = *range.start();
            let mut size = least;
            while least < self.hit.data.sizes[name] {
                let mut sizes = self.hit.data.sizes.clone();
                sizes.insert(name.clone(), size);
                let resize = |(input, old): (_, &Padded<f64>)| {
                    let fill = admit(input, 0.0);
                    let element = |at: &[usize]| {
                        if old.values.is_empty() {
                            fill
                        } else {
                            old.get(at)
                        }
                    };
                    Padded::from_fn(&shape_of(input, &sizes), &old.block, element)
                };
                let inputs = self
                    .graph
                    .inputs()
                    .iter()
                    .zip(&self.hit.data.inputs)
                    .map(resize)
                    .collect();
                if !self.adopt(Data { sizes, inputs }) {
                    least = 2 * size;
                }
                size = least;
            }
        }
    }

    fn flatten_blocks(&mut self) {
        for input in 0..self.hit.data.inputs.len().min(MOST_VALUES) {
            for axis in 0..self.hit.data.inputs[input].block.len() {
                let mut at = 0;
                while self.hit.data.inputs[input].block[axis] > at.max(1) {
                    let mut data = self.hit.data.clone();
                    data.inputs[input] = data.inputs[input].repeating(axis, at);
                    self.adopt(data);
                    at += 1;
                }
            }
        }
    }

    /// Replaces values by 0 or 1 where it can, and rounds the rest, equal magnitudes together.
    fn round_values(&mut self) {
        let inputs = self.hit.data.inputs.iter().enumerate();
        let places =
            inputs.flat_map(|(input, tensor)| (0..tensor.values.len()).map(move |at| (input, at)));
        let mut places: Vec<_> = places.take(MOST_VALUES).collect();
        places.retain(|&place| {
            ![0.0, 1.0]
                .into_iter()
                .any(|x| self.adopt(self.with(&[place], x)))
        });
        while let Some(&first) = places.first() {
            let magnitude = self.value(first).abs();
            let alike: Vec<_> = places
                .extract_if(.., |&mut place| self.value(place).abs() == magnitude)
                .collect();
            if magnitude.is_normal() {
                self.round(&alike, magnitude);
            }
        }
    }

    /// Moves a magnitude as near to 1 as the fault allows, and then to a short decimal.
    fn round(&mut self, places: &[Place], magnitude: f64) {
        let (mut safe, mut faulty) = (1.0, magnitude);
        while (safe / faulty - 1.0).abs() > 1e-5 {
            let middle = (safe * faulty).sqrt();
            match self.replay(self.with(places, middle)) {
                Some(_) => faulty = middle,
                None => safe = middle,
            }
        }
        let nearby = Interval::new(faulty / NEARBY, faulty * NEARBY);
        let near_edge = |digits| decimals(faulty, digits).filter(|&x| nearby.contains(x));
        let mut candidates = near_edge(6).chain(decimals(magnitude, 6));
        candidates.any(|x| self.adopt(self.with(places, x)));
        // Just past the edge the real result may still fit, which shows that a rewrite can help.
        for x in near_edge(3) {
            let showing = self.hit.sighting.showing;
            if let Some(hit) = self
                .replay(self.with(places, x))
                .filter(|it| it.sighting.showing < showing)
            {
                self.hit = hit;
            }
        }
    }

    fn value(&self, (input, at): Place) -> f64 {
        self.hit.data.inputs[input].values[at]
    }

    /// The hit's data with another magnitude at some places.
    fn with(&self, places: &[Place], magnitude: f64) -> Data {
        let mut data = self.hit.data.clone();
        for &(input, at) in places {
            let value = &mut data.inputs[input].values[at];
            *value = admit(
                &self.graph.inputs()[input],
                magnitude.copysign(*value) + 0.0,
            );
        }
        data
    }
}
