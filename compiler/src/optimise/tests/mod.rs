//! Random programs must store the same words as written, as built, as optimised and as closed.

mod floats;
mod interpreter;
mod program;

use super::{close, optimise};
use crate::build::Builder;
use crate::ir::{Alu, Element, Function, Info, Op, Space, Type, Value, verify};
use interpreter::{access, input, interpret, output};
use program::{Program, Random};

const PROGRAMS: u64 = 3000;

#[test]
fn optimising_keeps_the_results_of_random_programs() {
    for seed in 0..PROGRAMS {
        let mut random = Random::new(seed);
        let program = Program::generate(&mut random);
        let built = program.build();
        let optimised = optimise(built.clone(), true).unwrap();
        let closed = close(optimised.clone());
        for _ in 0..4 {
            let inputs = [(); 4].map(|()| random.number());
            let expected = program.run(&inputs);
            for (function, is_closed) in [(&built, false), (&optimised, false), (&closed, true)] {
                assert_eq!(
                    verify(function, is_closed),
                    Ok(()),
                    "seed {seed}\n{function}"
                );
                let stored = interpret(function, &inputs);
                assert_eq!(
                    stored, expected,
                    "seed {seed}, {inputs:x?}\n{built}\n{function}"
                );
            }
        }
    }
}

#[test]
fn a_counted_loop_over_an_array_leaves_straight_code() {
    let mut b = Builder::new(program::info(), 0);
    let counter = b.declare(Type::B32);
    let zero = b.word(0);
    b.write(counter, zero);
    let (array, stride, first) = (0, 1, 0);
    let label = b.begin_loop(&[counter], None);
    let index = b.read(counter);
    let is_done = b.with_constant(Alu::UGe, index, 4);
    b.begin_if(is_done);
    b.exit(label);
    b.end();
    let square = b.imul(index, index);
    b.emit(
        Op::StoreLocal(Element {
            array,
            stride,
            first,
        }),
        Type::VOID,
        &[index, square],
    );
    let next = b.with_constant(Alu::IAdd, index, 1);
    b.write(counter, next);
    b.end();
    let last = b.emit(
        Op::LoadLocal(Element {
            array,
            stride,
            first: 3,
        }),
        Type::B32,
        &[zero],
    );
    output(&mut b, last);

    let function = close(optimise(b.finish(), true).unwrap());
    let executed = function
        .values()
        .filter(|&value| !function[value].op.floats());
    assert_eq!(executed.count(), 1, "{function}");
    assert_eq!(interpret(&function, &[]), [9]);
}

#[test]
fn a_loop_that_only_waits_for_memory_stays() {
    let mut b = Builder::new(Info::default(), 0);
    let label = b.begin_loop(&[], None);
    let (flag, zero) = (
        Op::Load(access(Space::Workgroup, Default::default(), 0)),
        b.word(0),
    );
    let flag = b.emit(flag, Type::B32, &[Value::NONE, zero]);
    let is_set = b.ine(flag, zero);
    b.begin_if(is_set);
    b.exit(label);
    b.end();
    b.end();
    output(&mut b, zero);

    let function = close(optimise(b.finish(), true).unwrap());
    let is_load = |value| matches!(function[value].op, Op::Load(_));
    assert!(function.values().any(is_load), "{function}");
}

fn division(alu: Alu, ty: Type, divisor: Option<u64>) -> Function {
    let mut b = Builder::new(Info::default(), 0);
    b.expands_division = true;
    let x = input(&mut b, ty, 0);
    let y = match divisor {
        Some(divisor) => b.constant(ty, divisor),
        None => input(&mut b, ty, 1),
    };
    let result = b.binary(alu, x, y);
    output(&mut b, result);
    let function = close(b.finish());
    let mut operations = function.values().filter_map(|value| function[value].alu());
    assert!(!operations.any(|(alu, _)| alu.is_division()));
    function
}

#[test]
fn division_is_expanded_exactly() {
    let mut random = Random::new(1);
    for ty in [Type::B8, Type::B16, Type::B32, Type::B64] {
        for _ in 0..500 {
            let y = (random.number() & ty.mask()).max(1);
            for alu in [Alu::UDiv, Alu::URem, Alu::SDiv, Alu::SRem] {
                let functions = [division(alu, ty, Some(y)), division(alu, ty, None)];
                let near_multiple = (ty.mask() / y * y).wrapping_sub(random.below(2));
                for x in [
                    random.number(),
                    near_multiple,
                    ty.sign_bit(),
                    ty.mask() >> 1,
                ] {
                    let x = x & ty.mask();
                    let expected = match alu {
                        Alu::UDiv => x / y,
                        Alu::URem => x % y,
                        Alu::SDiv => ty.signed(x).wrapping_div(ty.signed(y)) as u64,
                        _ => ty.signed(x).wrapping_rem(ty.signed(y)) as u64,
                    };
                    for function in &functions {
                        let stored = interpret(function, &[x, y]);
                        assert_eq!(
                            stored,
                            [expected & ty.mask()],
                            "{x} {alu:?} {y}\n{function}"
                        );
                    }
                }
            }
        }
    }
}
