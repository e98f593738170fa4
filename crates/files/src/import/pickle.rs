//! Python's pickles, as plain data. Nothing is imported or called: a call is only written down with its arguments.

use std::collections::HashMap;
use std::io::{self, BufReader, Read};

use super::bounds::MOST_HELD_BYTES;

/// A pickle may have this many instructions. CIFAR-100's largest has 250,000.
const MOST_STEPS: usize = 10_000_000;

/// A value's place in its [`Pickle`]. Values refer to each other so, which lets no nesting or sharing multiply them.
pub(super) type Id = usize;

pub(super) enum Value {
    Number(f64),
    /// Bytes, or text in UTF-8.
    Bytes(Vec<u8>),
    /// A list or a tuple.
    List(Vec<Id>),
    /// Keys and values in turn.
    Dict(Vec<Id>),
    /// A class or a function, by its name without the module's.
    Global(Vec<u8>),
    Call {
        function: Id,
        arguments: Id,
        state: Option<Id>,
    },
    None,
}

pub(super) struct Pickle {
    values: Vec<Value>,
    pub root: Id,
}

impl Pickle {
    /// Reads a pickle of protocol 2 to 5.
    pub(super) fn read(file: &mut dyn Read) -> io::Result<Self> {
        let mut machine = Machine {
            file: BufReader::new(file).take(MOST_HELD_BYTES),
            values: Vec::new(),
            stack: Vec::new(),
            marks: Vec::new(),
            memo: HashMap::new(),
            converted: 0,
        };
        for _ in 0..MOST_STEPS {
            match machine.array() {
                Ok([b'.']) => {
                    // gzip and zip compare their checksums only when a read reaches the end.
                    io::copy(&mut (&mut machine.file).take(1 << 16), &mut io::sink())?;
                    return Ok(Self { root: machine.pop()?, values: machine.values });
                }
                read => match read.and_then(|[code]| machine.step(code)) {
                    Err(_) if machine.file.limit() == 0 => break,
                    stepped => stepped?,
                },
            }
        }
        Err(io::Error::new(
            io::ErrorKind::FileTooLarge,
            "it is a pickle of over 1 GB or 10 million values; save its arrays with numpy.savez",
        ))
    }

    pub(super) fn get(&self, id: Id) -> &Value {
        &self.values[id]
    }

    pub(super) fn list(&self, id: Id) -> Option<&[Id]> {
        if let Value::List(items) = self.get(id) { Some(items) } else { None }
    }

    pub(super) fn bytes(&self, id: Id) -> Option<&[u8]> {
        if let Value::Bytes(bytes) = self.get(id) { Some(bytes) } else { None }
    }

    pub(super) fn number(&self, id: Id) -> Option<f64> {
        if let Value::Number(number) = self.get(id) { Some(*number) } else { None }
    }

    /// Returns the value of the first of these keys that a dict has.
    pub(super) fn field(&self, id: Id, keys: &[&str]) -> Option<Id> {
        let Value::Dict(items) = self.get(id) else { return None };
        let find = |key: &&str| items.as_chunks().0.iter().find(|[own, _]| self.bytes(*own) == Some(key.as_bytes()));
        keys.iter().find_map(find).map(|[_, value]| *value)
    }

    /// Returns the arguments and the state of a call to a function of this name.
    pub(super) fn call(&self, id: Id, name: &str) -> Option<(&[Id], &[Id])> {
        let &Value::Call { function, arguments, state } = self.get(id) else { return None };
        let state = state.and_then(|state| self.list(state)).unwrap_or_default();
        let is_called = matches!(self.get(function), Value::Global(own) if own == name.as_bytes());
        self.list(arguments).filter(|_| is_called).map(|arguments| (arguments, state))
    }

    /// Returns the items of a list, or of a NumPy array of objects, as text.
    pub(super) fn texts(&self, id: Id) -> Option<Vec<String>> {
        let list = self.call(id, "_reconstruct").map_or(Some(id), |(_, state)| state.last().copied())?;
        let text = |&item: &Id| match self.get(item) {
            Value::Bytes(bytes) if bytes.len() <= 200 => Some(String::from_utf8_lossy(bytes).into()),
            Value::Number(number) => Some(number.to_string()),
            _ => None,
        };
        self.list(list)?.iter().map(text).collect()
    }
}

struct Machine<R> {
    file: R,
    values: Vec<Value>,
    stack: Vec<Id>,
    marks: Vec<usize>,
    memo: HashMap<u64, Id>,
    /// The bytes that were made of text so far.
    converted: u64,
}

fn invalid() -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, "it holds more than plain data")
}

impl<R: Read> Machine<R> {
    /// Follows one instruction. Python's `pickletools` describes them.
    fn step(&mut self, code: u8) -> io::Result<()> {
        let value = match code {
            // The protocol, a frame's length, and a buffer's being read-only change no value.
            0x80 => return self.unsigned(1).map(drop),
            0x95 => return self.unsigned(8).map(drop),
            0x98 => return Ok(()),
            b'(' => {
                self.marks.push(self.stack.len());
                return Ok(());
            }
            b'q' | b'r' | 0x94 => {
                let key = if code == 0x94 {
                    self.memo.len() as u64
                } else {
                    self.unsigned(if code == b'q' { 1 } else { 4 })?
                };
                self.memo.insert(key, *self.stack.last().ok_or_else(invalid)?);
                return Ok(());
            }
            b'h' | b'j' => {
                let key = self.unsigned(if code == b'h' { 1 } else { 4 })?;
                self.stack.push(*self.memo.get(&key).ok_or_else(invalid)?);
                return Ok(());
            }
            b'a' | b's' | b'e' | b'u' | b'b' => return self.fill(code),
            b'N' => Value::None,
            0x88 | 0x89 => Value::Number(f64::from(code == 0x88)),
            b'K' => Value::Number(self.unsigned(1)? as f64),
            b'M' => Value::Number(self.unsigned(2)? as f64),
            b'J' => Value::Number(i32::from_le_bytes(self.array()?).into()),
            b'G' => Value::Number(f64::from_be_bytes(self.array()?)),
            0x8A => {
                let bytes = self.counted(1)?;
                let sign = if bytes.last().is_some_and(|&top| top > 127) { -1.0 } else { 0.0 };
                Value::Number(bytes.iter().rev().fold(sign, |number, &byte| 256.0 * number + f64::from(byte)))
            }
            b'U' | b'C' | 0x8C => Value::Bytes(self.counted(1)?),
            b'T' | b'B' | b'X' => Value::Bytes(self.counted(4)?),
            0x8D | 0x8E | 0x96 => Value::Bytes(self.counted(8)?),
            b']' | b')' => Value::List(Vec::new()),
            b'}' => Value::Dict(Vec::new()),
            b't' => Value::List(self.pop_to_mark()?),
            0x85..=0x87 => Value::List(self.pop_last(usize::from(code - 0x84))?),
            b'c' => Value::Global(self.line().and_then(|_module| self.line())?),
            0x93 => match self.pop_last(2).map(|names| &self.values[names[1]])? {
                Value::Bytes(name) if name.len() < 100 => Value::Global(name.clone()),
                _ => return Err(invalid()),
            },
            b'R' | 0x81 => {
                let arguments = self.pop()?;
                let function = self.pop()?;
                self.encoded(function, arguments).unwrap_or(Value::Call { function, arguments, state: None })
            }
            _ => return Err(invalid()),
        };
        self.stack.push(self.values.len());
        self.values.push(value);
        Ok(())
    }

    /// Adds items to the list or the dict below them, or gives a call its state.
    fn fill(&mut self, code: u8) -> io::Result<()> {
        let items = match code {
            b'a' | b'b' => self.pop_last(1)?,
            b's' => self.pop_last(2)?,
            _ => self.pop_to_mark()?,
        };
        match (&mut self.values[*self.stack.last().ok_or_else(invalid)?], code) {
            (Value::List(own), b'a' | b'e') | (Value::Dict(own), b's' | b'u') => own.extend(items),
            (Value::Call { state, .. }, b'b') => *state = items.first().copied(),
            _ => return Err(invalid()),
        }
        Ok(())
    }

    /// In protocol 2, Python 3 writes bytes as a call that encodes text as Latin-1.
    fn encoded(&mut self, function: Id, arguments: Id) -> Option<Value> {
        let (Value::Global(name), Value::List(arguments)) = (&self.values[function], &self.values[arguments]) else {
            return None;
        };
        let Value::Bytes(text) = &self.values[*arguments.first().filter(|_| name == b"encode")?] else { return None };
        self.converted += text.len() as u64;
        let text = str::from_utf8(Some(text).filter(|_| self.converted <= MOST_HELD_BYTES)?).ok()?;
        Some(Value::Bytes(text.chars().map(|letter| letter as u8).collect()))
    }

    fn pop(&mut self) -> io::Result<Id> {
        self.stack.pop().ok_or_else(invalid)
    }

    fn pop_last(&mut self, count: usize) -> io::Result<Vec<Id>> {
        Ok(self.stack.split_off(self.stack.len().checked_sub(count).ok_or_else(invalid)?))
    }

    fn pop_to_mark(&mut self) -> io::Result<Vec<Id>> {
        let count = self.marks.pop().and_then(|mark| self.stack.len().checked_sub(mark));
        self.pop_last(count.ok_or_else(invalid)?)
    }

    fn array<const N: usize>(&mut self) -> io::Result<[u8; N]> {
        let mut bytes = [0; N];
        self.file.read_exact(&mut bytes).map(|()| bytes)
    }

    fn unsigned(&mut self, width: usize) -> io::Result<u64> {
        let mut bytes = [0; 8];
        self.file.read_exact(&mut bytes[..width]).map(|()| u64::from_le_bytes(bytes))
    }

    /// Reads a length of `width` bytes, and then so many bytes. Only those that are there take memory.
    fn counted(&mut self, width: usize) -> io::Result<Vec<u8>> {
        let length = self.unsigned(width)?;
        let mut bytes = Vec::new();
        (&mut self.file).take(length).read_to_end(&mut bytes)?;
        if bytes.len() as u64 == length { Ok(bytes) } else { Err(io::ErrorKind::UnexpectedEof.into()) }
    }

    fn line(&mut self) -> io::Result<Vec<u8>> {
        let mut line = Vec::new();
        while let [byte] = self.array()?
            && byte != b'\n'
        {
            line.push(byte);
        }
        Ok(line)
    }
}
