// What ncnn's shaders expect to be defined, for f32 in buffers. Their types are named for
// storage (s), arithmetic (a) and local memory (l), which are all alike here.
#define sfp float
#define afp float
#define lfp float
#define sfpvec4 vec4
#define afpvec4 vec4
#define lfpvec4 vec4
#define afpvec8 mat2x4
#define afpmat4 mat4

#define sfp2lfp(value) (value)
#define lfp2afp(value) (value)
#define sfp2lfpvec4(value) (value)
#define lfp2afpvec4(value) (value)

#define buffer_ld1(array, index) array[index]
#define buffer_ld4(array, index) array[index]
#define buffer_sm4(array, index) array[index]
#define buffer_st4(array, index, value) array[index] = (value)

// A size is a specialisation constant or, where that is 0, the push constant of the same name.
#define psc(size) (size != 0 ? size : p.size)
