"""The passes of onnxruntime's optimiser on the CPU, by the names that switch them off."""

# In the order in which they run. A version ignores the names that it does not have.
PASSES = (
    # These two run later, but then give the others another turn, and must not get their blame.
    *("ConstantFolding", "FuseFp16InitializerToFp32NodeTransformer"),
    "EnsureUniqueDQForNodeUnit",
    *("EliminateIdentity", "EliminateSlice", "UnsqueezeElimination", "EliminateDropout"),
    *("ExpandElimination", "CastElimination", "PreShapeNodeElimination", "NoopElimination"),
    *("DivMulFusion", "FuseReluClip", "GemmSumFusion", "GemmTransposeFusion", "NotWhereFusion"),
    *("ConvAddFusion", "ConvMulFusion", "ConvBNFusion", "Pad_Fusion"),
    *("MatMul_BatchNormalization_Fusion", "LabelEncoderFusion", "DoubleQDQPairsRemover"),
    *("ConstantSharing", "CommonSubexpressionElimination", "MatMulAddFusion"),
    *("ReshapeFusion", "SliceConcatToSpaceToDepthFusion", "GeluFusionL1", "LayerNormFusionL1"),
    *("QDQPropagationTransformer", "WeightBiasQuantization", "WhereDummyDq", "TransposeOptimizer"),
    *("ClipQuantRewrite", "ReluQuantRewrite", "TransposeOptimizer_CPUExecutionProvider"),
    *("QDQS8ToU8Transformer", "QDQSelectorActionTransformer", "GemmActivationFusion"),
    *("MatMulIntegerToFloatFusion", "DynamicQuantizeMatMulFusion", "ConvActivationFusion"),
    *("GeluFusionL2", "LayerNormFusionL2", "SimplifiedLayerNormFusion", "AttentionFusion"),
    *("EmbedLayerNormFusion", "GatherSliceToSplitFusion", "GatherToSliceFusion"),
    *("MatmulTransposeFusion", "BiasGeluFusion", "GroupQueryAttentionFusion"),
    *("SkipLayerNormFusion", "BiasSkipLayerNormFusion", "FastGeluFusion", "QuickGeluFusion"),
    *("SwiGluFusion", "BiasSoftmaxFusion", "BiasDropoutFusion", "MatMulScaleFusion"),
    *("MatMulActivationFusion", "MatMulNBitsFusion", "GroupQueryAttentionPreNormFusion"),
    *("QDQFinalCleanupTransformer", "NchwcTransformer", "NhwcTransformer"),
    "ConvAddActivationFusion",
)
