cmake_minimum_required(VERSION 3.24)
project(dss_core LANGUAGES CXX)

option(DSS_REQUIRE_CUDA "Fail if nvcc is not found" "$ENV{DSS_REQUIRE_CUDA}")

set(CMAKE_CXX_STANDARD 17)
set(CMAKE_CUDA_STANDARD 17)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(csrc ${PROJECT_SOURCE_DIR}/dss_core/tsdf/csrc)

include(CheckLanguage)
check_language(CUDA)
set(with_cuda OFF)
if(CMAKE_CUDA_COMPILER)
  # Asked before CUDA is enabled, which an nvcc that lacks our architectures would fail.
  execute_process(COMMAND ${CMAKE_CUDA_COMPILER} --version OUTPUT_VARIABLE nvcc_banner)
  string(REGEX MATCH "release ([0-9]+\\.[0-9]+)" nvcc_release "${nvcc_banner}")
  if(nvcc_release AND CMAKE_MATCH_1 VERSION_LESS 11.8)
    message(WARNING "nvcc ${CMAKE_MATCH_1} is older than 11.8: building for the CPU alone")
  else()
    set(with_cuda ON)
  endif()
endif()
if(with_cuda)
  if(NOT DEFINED CMAKE_CUDA_ARCHITECTURES AND NOT DEFINED ENV{CUDAARCHS})
    set(CMAKE_CUDA_ARCHITECTURES 75-real 80-real 90)  # later cards compile the PTX
  endif()
  enable_language(CUDA)
elseif(DSS_REQUIRE_CUDA)
  message(FATAL_ERROR "DSS_REQUIRE_CUDA is set, but no nvcc of 11.8 or later was found")
endif()

find_package(Python REQUIRED COMPONENTS Interpreter Development.Module ${SKBUILD_SABI_COMPONENT})
find_package(nanobind CONFIG REQUIRED)
find_package(Threads REQUIRED)

# Every fused multiply-add is written out, so that all processors give the same bits.
add_compile_options("$<$<COMPILE_LANGUAGE:CXX>:-ffp-contract=off;-fno-math-errno;-fno-trapping-math;-fopenmp-simd>")

# A stable-ABI module for Python 3.11 must leave nanobind's own code to the package nanobind-backend.
if(SKBUILD_SABI_VERSION)
  set(stable_abi BACKEND_MODULE nanobind_backend)
endif()
nanobind_add_module(_native NOMINSIZE ${csrc}/module.cpp ${csrc}/cpu.cpp ${stable_abi})
target_link_libraries(_native PRIVATE Threads::Threads)

# The workflow's keys cover the sources that were built, less their comments and layout.
file(GLOB source_files ${csrc}/*)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${source_files})
set(sources "")
foreach(source_file ${source_files})
  file(READ ${source_file} text)
  string(REGEX REPLACE "//[^\n]*|/\\*[^*]*\\*+([^/*][^*]*\\*+)*/" "" text "${text}")
  string(REGEX REPLACE "[ \t\r\n]+" " " text "${text}")
  string(STRIP "${text}" text)
  string(SHA256 sources "${sources}${text}")
endforeach()
set_source_files_properties(${csrc}/module.cpp PROPERTIES COMPILE_DEFINITIONS DSS_SOURCES="${sources}")

# The CPU kernel is compiled once per instruction set; cpu.cpp picks one at run time.
function(add_cpu_kernel name)
  add_library(${name} OBJECT ${csrc}/cpu_kernel.cpp)
  target_compile_definitions(${name} PRIVATE DSS_KERNEL=${name}_kernel)
  target_compile_options(${name} PRIVATE -Wall -Wextra ${ARGN})
  target_link_libraries(_native PRIVATE ${name})
endfunction()

add_cpu_kernel(portable)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  add_cpu_kernel(avx2 -mavx2 -mfma -mf16c -mpopcnt)
  add_cpu_kernel(avx512 -mavx512f -mavx512dq -mavx512bw -mavx512vl -mfma -mf16c -mpopcnt)
endif()

if(with_cuda)
  target_sources(_native PRIVATE ${csrc}/cuda.cu)
  target_compile_definitions(_native PRIVATE DSS_WITH_CUDA)
  target_compile_options(_native PRIVATE "$<$<COMPILE_LANGUAGE:CUDA>:-fmad=false;-lineinfo>")
endif()

install(TARGETS _native LIBRARY DESTINATION dss_core/tsdf)
