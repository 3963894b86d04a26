//! Runs a function through MLIR's own passes and JIT.

use super::context;
use actlow::mlir::melior::ir::Module;
use actlow::mlir::melior::pass::PassManager;
use actlow::mlir::melior::utility::{
    parse_pass_pipeline, register_all_llvm_translations, register_all_passes,
};
use actlow::mlir::melior::{Context, ExecutionEngine};
use actlow::{DType, Dim, Graph, Tensor, mlir};

const TO_BUFFERS: &str = "builtin.module(\
    func.func(tosa-to-linalg-named, tosa-to-linalg, tosa-to-arith, tosa-to-tensor), \
    convert-elementwise-to-linalg, canonicalize, one-shot-bufferize{bufferize-function-boundaries})";

const TO_LLVM: &str = "builtin.module(\
    convert-linalg-to-loops, expand-strided-metadata, lower-affine, convert-scf-to-cf, \
    convert-math-to-llvm, convert-math-to-libm, convert-to-llvm, reconcile-unrealized-casts)";

fn after<'c>(pipeline: &str, context: &'c Context, text: &str) -> Module<'c> {
    let mut module = mlir::parse(context, text).unwrap_or_else(|error| panic!("{error}\n{text}"));
    register_all_passes();
    let passes = PassManager::new(context);
    parse_pass_pipeline(passes.as_operation_pass_manager(), pipeline).unwrap();
    passes
        .run(&mut module)
        .unwrap_or_else(|_| panic!("MLIR cannot compile\n{text}"));
    module
}

/// A strided `memref.copy` would call a runtime library, which brings a second LLVM with it.
fn with_copies_as_loops(module: &Module<'_>) -> String {
    let as_loop = |line: &str| {
        let (values, types) = line
            .trim()
            .strip_prefix("memref.copy ")?
            .split_once(" : ")?;
        let ((from, to), (from_type, to_type)) =
            (values.split_once(", ")?, types.split_once(" to ")?);
        Some(format!(
            "linalg.copy ins({from} : {from_type}) outs({to} : {to_type})"
        ))
    };
    let text = module.as_operation().to_string();
    text.lines()
        .map(|line| as_loop(line).unwrap_or(line.into()) + "\n")
        .collect()
}

/// Calls `@f` of `text`, whose types are those of `graph`. The results have the shapes of `like`.
#[allow(unsafe_code, reason = "compiled code is called through pointers")]
pub fn run(text: &str, graph: &Graph, arguments: &[Tensor], like: &[Tensor]) -> Vec<Tensor> {
    let (context, tensors) = (context(), [arguments, like].concat());
    let (before, rest) = text.split_at(text.find("func.func").unwrap());
    let whole = [before, &entry(graph, arguments, like), rest].concat();
    let buffered = after(TO_BUFFERS, &context, &whole);
    let module = after(TO_LLVM, &context, &with_copies_as_loops(&buffered));
    register_all_llvm_translations(&context);

    let mut buffers: Vec<_> = tensors
        .iter()
        .map(|tensor| tensor.bytes().to_vec())
        .collect();
    // A result that is never written must not look right.
    buffers[arguments.len()..]
        .iter_mut()
        .for_each(|buffer| buffer.fill(0xff));
    let descriptor = |(buffer, tensor): (&mut Vec<u8>, &Tensor)| {
        let (address, shape) = (buffer.as_mut_ptr().expose_provenance(), tensor.shape());
        let strides = (1..=shape.len()).map(|axis| shape[axis..].iter().product());
        Vec::from_iter(
            [address, address, 0]
                .into_iter()
                .chain(shape.to_vec())
                .chain(strides),
        )
    };
    let descriptors: Vec<_> = buffers.iter_mut().zip(&tensors).map(descriptor).collect();
    let mut pointers: Vec<_> = descriptors.iter().map(Vec::as_ptr).collect();
    let mut packed: Vec<_> = pointers
        .iter_mut()
        .map(|it| std::ptr::from_mut(it).cast())
        .collect();
    let engine = ExecutionEngine::new(&module, 1, &[], false, false);
    // SAFETY: `@entry` takes a buffer of each tensor's type and shape, and these outlive the call.
    unsafe { engine.invoke_packed("entry", &mut packed) }.unwrap();
    let results = buffers.split_off(arguments.len()).into_iter().zip(like);
    let tensor =
        |(bytes, like): (_, &Tensor)| Tensor::from_bytes(like.dtype(), like.shape(), bytes);
    results.map(tensor).collect::<Result<_, _>>().unwrap()
}

/// A function that takes a buffer for each argument and each result of `@f`, and calls it.
fn entry(graph: &Graph, arguments: &[Tensor], results: &[Tensor]) -> String {
    let inputs = graph.inputs()[..arguments.len()].iter().map(|it| &it.ty);
    let declared = inputs.chain(graph.outputs().iter().map(|it| &graph[it.node].ty));
    let declared = declared.map(|ty| spelled(ty.shape.iter().map(Dim::as_fixed), ty.dtype));
    let declared: Vec<_> = declared.map(|it| format!("tensor<{it}>")).collect();
    let (mut parameters, mut before, mut after) = (Vec::new(), String::new(), String::new());
    for (n, (tensor, ty)) in arguments.iter().chain(results).zip(&declared).enumerate() {
        let fixed = spelled(
            tensor.shape().iter().map(|&it| Some(it as u64)),
            tensor.dtype(),
        );
        parameters.push(format!("%b{n}: memref<{fixed}>"));
        match n.checked_sub(arguments.len()) {
            None => {
                before += &format!(
                    "%t{n} = bufferization.to_tensor %b{n} restrict : memref<{fixed}> to tensor<{fixed}>
                    %a{n} = tensor.cast %t{n} : tensor<{fixed}> to {ty}\n"
                );
            }
            Some(result) => {
                after += &format!(
                    "%t{n} = tensor.cast %r#{result} : {ty} to tensor<{fixed}>
                    bufferization.materialize_in_destination %t{n} in writable %b{n} : (tensor<{fixed}>, memref<{fixed}>) -> ()\n"
                );
            }
        }
    }
    let passed = Vec::from_iter((0..arguments.len()).map(|n| format!("%a{n}"))).join(", ");
    let (taken, given) = declared.split_at(arguments.len());
    let [parameters, taken, given] = [&parameters, taken, given].map(|list| list.join(", "));
    format!(
        "func.func @entry({parameters}) attributes {{llvm.emit_c_interface}} {{
        {before} %r:{} = call @f({passed}) : ({taken}) -> ({given})
        {after} return\n}}\n",
        results.len()
    )
}

/// `4x?xf32`
fn spelled(sizes: impl Iterator<Item = Option<u64>>, dtype: DType) -> String {
    let sizes = sizes.map(|size| size.map_or("?x".into(), |size| format!("{size}x")));
    sizes.collect::<String>()
        + if dtype == DType::Bool {
            "i1"
        } else {
            dtype.name()
        }
}
